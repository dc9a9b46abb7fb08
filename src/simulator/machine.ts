import { slicesOf } from "../model/devices.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import type { Instance, LaunchFailure } from "../model/group.ts";
import type { Node } from "../model/node.ts";
import { NVIDIA_GPU, sumResources } from "../model/resources.ts";
import { NOT_READY_TAINT } from "../model/taints.ts";
import { node as buildNode, staticPod, taint } from "./builders.ts";
import { type GroupSpec, realTemplate } from "./group-spec.ts";
import type { MachineEnd } from "./journal.ts";
import type { Kubelets } from "./kubelets.ts";
import type { World } from "./world.ts";

const REGISTERED_BEFORE_READY_MS = 5 * SECOND_MS;
const DRIVER_START_MS = 5 * SECOND_MS;
const SHUTDOWN_MS = 30 * SECOND_MS;

/** One instance in the cloud. Its id is also the name of its node. */
export class Machine {
  readonly id: string;
  #instance: Instance;
  readonly #world: World;
  readonly #kubelets: Kubelets;
  readonly #spec: GroupSpec;
  readonly #launchedMs: number;
  #goneMs: number | undefined;

  constructor(world: World, kubelets: Kubelets, spec: GroupSpec, id: string) {
    this.id = id;
    this.#instance = { id, providerId: `sim://${id}`, likelyNodeName: id, state: "creating" };
    this.#world = world;
    this.#kubelets = kubelets;
    this.#spec = spec;
    this.#launchedMs = world.clock.now();
  }

  get instance(): Instance {
    return this.#instance;
  }

  get zone(): string | undefined {
    return this.#spec.zone;
  }

  /** Dollars so far. */
  get cost(): number {
    const hours = ((this.#goneMs ?? this.#world.clock.now()) - this.#launchedMs) / HOUR_MS;
    return this.#instance.failure ? 0 : hours * (this.#spec.pricePerHour ?? 0);
  }

  /** It has been there since before the simulation began. */
  preexist(): void {
    this.#instance = { ...this.#instance, state: "running" };
    this.#register(buildNode(this.id, { ...realTemplate(this.#spec, this.id), createdMs: this.#launchedMs - HOUR_MS }));
    this.#publishDevices();
  }

  /** It runs the node of its name, which is in the world already. */
  adoptNode(): void {
    this.#instance = { id: this.id, nodeName: this.id, state: "running" };
  }

  report(facts: Pick<Instance, "outdated" | "interruption">): void {
    this.#instance = { ...this.#instance, ...facts };
  }

  failToLaunch(failure: LaunchFailure, hasProviderId: boolean): void {
    this.#instance = { ...this.#instance, failure, ...(!hasProviderId && { providerId: undefined }) };
  }

  boot(joins: boolean): void {
    const { name, bootMs = MINUTE_MS } = this.#spec;
    this.#world.journal.record({ kind: "machine-launched", group: name, node: this.id });
    this.#unlessEnded(bootMs / 4, () => {
      this.#instance = { ...this.#instance, state: "running" };
    });
    const unreadyMs = this.#spec.unreadyMs ?? Math.min(REGISTERED_BEFORE_READY_MS, bootMs / 2);
    if (joins) this.#unlessEnded(bootMs - unreadyMs, () => this.#join(unreadyMs));
  }

  end(why: MachineEnd, gone: () => void): void {
    const { clock, journal } = this.#world;
    this.#instance = { ...this.#instance, state: "deleting" };
    const pods = this.#kubelets.workloadOn(this.id);
    journal.record({ kind: "machine-ending", group: this.#spec.name, node: this.id, why, pods });
    clock.after(this.#instance.failure ? SECOND_MS : (this.#spec.shutdownMs ?? SHUTDOWN_MS), () => {
      this.#goneMs = clock.now();
      this.#kubelets.leave(this.id, why);
      gone();
    });
  }

  #join(unreadyMs: number): void {
    const { lateGpuMs, lateDevicesMs = DRIVER_START_MS, passingTaint } = this.#spec.real ?? {};
    const template = realTemplate(this.#spec, this.id);
    const { [NVIDIA_GPU]: _, ...withoutGpu } = template.allocatable;
    this.#register(
      buildNode(this.id, {
        ...template,
        ...(lateGpuMs !== undefined && { capacity: withoutGpu, allocatable: withoutGpu }),
        taints: [...template.taints, taint(NOT_READY_TAINT), ...(passingTaint ? [passingTaint.taint] : [])],
        createdMs: this.#world.clock.now(),
        ready: false,
      }),
    );
    this.#unlessEnded(unreadyMs, () => this.#kubelets.becomeReady(this.id));
    if (template.devices) this.#unlessEnded(unreadyMs + lateDevicesMs, () => this.#publishDevices());
    if (lateGpuMs !== undefined) {
      const { capacity, allocatable } = template;
      this.#unlessEnded(unreadyMs + lateGpuMs, () => this.#world.patch("nodes", this.id, { capacity, allocatable }));
    }
    if (passingTaint) {
      const removeTaints = [passingTaint.taint.key];
      this.#unlessEnded(unreadyMs + passingTaint.ms, () => this.#kubelets.editNode(this.id, { removeTaints }));
    }
  }

  #register(node: Node): void {
    const { real } = this.#spec;
    const attachLimits = real?.attachLimits ?? real?.template?.attachLimits;
    const overheads = [real?.template?.staticRequests ?? [], real?.template?.daemonRequests ?? []].flat();
    this.#world.put("nodes", node);
    if (overheads.length > 0) this.#world.put("pods", staticPod(this.id, sumResources(overheads)));
    if (attachLimits) this.#world.put("csinodes", { key: this.id, attachLimits, drivers: real?.template?.csiDrivers });
  }

  #publishDevices(): void {
    for (const slice of slicesOf(this.id, realTemplate(this.#spec, this.id).devices ?? []))
      this.#world.put("resourceslices", slice);
  }

  #unlessEnded(ms: number, step: () => void): void {
    this.#world.clock.after(ms, () => {
      if (this.#instance.state !== "deleting") step();
    });
  }
}
