import {
  type ClaimSpec,
  type DeviceConstraint,
  type DeviceRequest,
  type ResourceClaim,
  reservedFor,
} from "../model/devices.ts";
import type { Pod } from "../model/pod.ts";
import type { Grant } from "../scheduling/devices/devices.ts";
import { extendedClaimsOf } from "../scheduling/devices/extended-resources.ts";
import { loadCel } from "../scheduling/devices/selectors.ts";
import { CONTROLLER_DELAY_MS } from "./workloads.ts";
import type { World } from "./world.ts";

// An import in the middle of a run would take real time, and no two runs would be alike.
await loadCel();

type RequestSpec = Partial<DeviceRequest> & Pick<DeviceRequest, "className">;

/** The requests are named `r0`, `r1` and so on. A list among them is one request's alternatives. */
export function claimSpec(
  requests: readonly (RequestSpec | RequestSpec[])[],
  constraints: readonly DeviceConstraint[] = [],
): ClaimSpec {
  const plain = { selectors: [], count: 1, adminAccess: false, tolerations: [] };
  const whole = requests.map((each, i) => [each].flat().map((request) => ({ ...plain, name: `r${i}`, ...request })));
  return { requests: whole, constraints };
}

/** The ResourceClaim controller: it makes pods' claims from templates, and frees those of pods that have ended. */
export class DeviceClaims {
  readonly #world: World;
  readonly #templates = new Map<string, ClaimSpec>();
  #made = 0;

  constructor(world: World) {
    this.#world = world;
    const reconcileSoon = world.clock.gathered(CONTROLLER_DELAY_MS, () => this.reconcile());
    world.onChange((change) => {
      const pod = change.kind === "pods" ? (change.before ?? change.after) : undefined;
      const concernsPod = pod && pod.devices.length + extendedClaimsOf(world.state, pod).length > 0;
      const lostNode = change.kind === "nodes" && !change.after && world.state.all("resourceslices").size > 0;
      if (concernsPod || lostNode) reconcileSoon();
    });
  }

  /** A class, named after the driver, of all of its devices. */
  driver(name: string, extendedResourceName?: string): void {
    const selectors = [`device.driver == ${JSON.stringify(name)}`];
    this.#world.put("deviceclasses", { key: name, selectors, extendedResourceName });
  }

  /** For pods with `devices: [{ template: NAME }]`. */
  template(name: string, spec: ClaimSpec): void {
    this.#templates.set(name, spec);
  }

  /** For pods with `devices: [{ claim: NAME }]`. */
  claim(name: string, spec: ClaimSpec, namespace = "default"): void {
    this.#world.put("resourceclaims", { key: `${namespace}/${name}`, spec, deleting: false, users: [] });
  }

  /** The scheduler has chosen the pod's node. It makes the claims for extended resources itself. */
  reserve(pod: Pod, grants: readonly Grant[]): void {
    for (const { claim, allocation } of grants) {
      const current = this.#world.state.get("resourceclaims", claim.key) ?? claim;
      this.#world.put("resourceclaims", reservedFor(current, allocation, pod.key));
    }
  }

  reconcile(): void {
    const world = this.#world;
    for (const claim of world.state.all("resourceclaims").values()) this.#release(claim);
    for (const { key, nodeName } of world.state.all("resourceslices").values()) {
      if (nodeName !== undefined && !world.state.get("nodes", nodeName)) world.delete("resourceslices", key);
    }
    const lacking = [...world.state.unboundPods].filter(({ devices }) => devices.some(({ claim }) => !claim));
    for (const pod of lacking) this.#makeClaims(pod);
  }

  #release({ key, ownerUid, users, heldByOther }: ResourceClaim): void {
    const world = this.#world;
    const isAlive = (uid: string): boolean => (world.state.get("pods", uid)?.phase ?? "finished") !== "finished";
    const left = users.filter(isAlive);
    if (ownerUid !== undefined && !isAlive(ownerUid)) world.delete("resourceclaims", key);
    else if (left.length === 0 && users.length > 0 && !heldByOther)
      world.patch("resourceclaims", key, { users: [], allocation: undefined });
    else world.patch("resourceclaims", key, { users: left });
  }

  #makeClaims(pod: Pod): void {
    const devices = pod.devices.map((use) => {
      const spec = this.#templates.get(use.template ?? "");
      if (use.claim !== undefined || !spec) return use;
      const claim = `${pod.name}-${use.template}-${this.#made++}`;
      const key = `${pod.shape.namespace}/${claim}`;
      this.#world.put("resourceclaims", { key, spec, deleting: false, ownerUid: pod.key, users: [] });
      return { ...use, claim };
    });
    this.#world.patch("pods", pod.key, { devices });
  }
}
