import { digest } from "../../model/digest.ts";
import { HOUR_MS, MINUTE_MS } from "../../model/duration.ts";
import { InputError } from "../../model/errors.ts";
import type { MachineType, Outcome } from "../../model/group.ts";
import type { GroupFactory } from "../../ports/provider.ts";
import type { ProviderContext } from "../context.ts";
import { TtlCache } from "../shared/cache.ts";
import { unknownGroup } from "../shared/guards.ts";
import { ACCEPTED, attempt, refused } from "../shared/outcome.ts";
import { type ComputeApi, type InstanceTemplate, type Manager, managerParams, type Operation } from "./api.ts";
import { type Blueprint, KUBE_ENV_KEY } from "./blueprint.ts";
import { type Catalog, kubeEnvOverrideOf, templateUrlOf } from "./catalog.ts";
import { faultOf } from "./errors.ts";
import type { Inventory, Mig } from "./inventory.ts";
import { type Machine, machineOf } from "./machines.ts";
import { copyName, isMark, markOf } from "./marks.ts";
import { groupId, parseTemplateUrl, type TemplateName, templateUrl } from "./names.ts";

// These families boot from the same disks and network cards, so a plain template suits them all.
const INTERCHANGEABLE = new Set(["e2", "n1", "n2", "n2d", "t2d", "c2", "c2d"]);
const PATIENCE_MS = 2 * MINUTE_MS;

function suits(blueprint: Blueprint, own: Machine, other: Machine): boolean {
  if (other.sharedCore || other.bundledSsdCount !== own.bundledSsdCount) return false;
  if (other.family === own.family) return true;
  return !blueprint.tiedToFamily && INTERCHANGEABLE.has(own.family) && INTERCHANGEABLE.has(other.family);
}

/** The labels in kube-env that name the model's machine, made true of another. */
const relabel = (text: string, own: Machine, other: Machine): string =>
  text
    .replaceAll(`instance-type=${own.name}`, `instance-type=${other.name}`)
    .replaceAll(`machine-family=${own.family}`, `machine-family=${other.family}`);

function relabelled(blueprint: Blueprint, own: Machine, other: Machine): Blueprint {
  const labels = Object.entries(blueprint.kubeEnv.labels).map(([key, value]) => [
    key,
    relabel(`${key}=${value}`, own, other).slice(key.length + 1),
  ]);
  return { ...blueprint, kubeEnv: { ...blueprint.kubeEnv, labels: Object.fromEntries(labels) } };
}

function copyProperties({ properties }: InstanceTemplate, own: Machine, other: Machine): InstanceTemplate {
  const items = (properties?.metadata?.items ?? []).map((item) =>
    item.key === KUBE_ENV_KEY || item.key === "kube-labels"
      ? { ...item, value: relabel(item.value ?? "", own, other) }
      : item,
  );
  // A machine type that brings its GPUs brings its own number of them.
  const gpus = other.accelerators.length > 0 ? { guestAccelerators: [] } : {};
  return { properties: { ...properties, ...gpus, machineType: other.name, metadata: { items } } };
}

function copyPolicies(manager: Manager, own: Machine, other: Machine): Manager {
  const { autoHealingPolicies, instanceLifecyclePolicy, namedPorts, targetPools, allInstancesConfig } = manager;
  const kubeEnv = kubeEnvOverrideOf(manager);
  const metadata = {
    ...allInstancesConfig?.properties?.metadata,
    ...(kubeEnv && { [KUBE_ENV_KEY]: relabel(kubeEnv, own, other) }),
  };
  return {
    ...(autoHealingPolicies && { autoHealingPolicies }),
    ...(instanceLifecyclePolicy && { instanceLifecyclePolicy }),
    ...(namedPorts && { namedPorts }),
    ...(targetPools && { targetPools }),
    ...(allInstancesConfig && { allInstancesConfig: { properties: { ...allInstancesConfig.properties, metadata } } }),
  };
}

/** Answers undefined for a call that failed with this status. */
const unless =
  (status: number) =>
  (error: unknown): undefined => {
    if (faultOf(error).status !== status) throw error;
    return undefined;
  };

/** Copies a group and its template with another machine type. */
export class MigFactory implements GroupFactory {
  readonly #log: ProviderContext["log"];
  readonly #api: ComputeApi;
  readonly #catalog: Catalog;
  readonly #inventory: Inventory;
  readonly #onSale: TtlCache<readonly Machine[]>;

  constructor({ clock, log }: ProviderContext, api: ComputeApi, catalog: Catalog, inventory: Inventory) {
    this.#log = log;
    this.#api = api;
    this.#catalog = catalog;
    this.#inventory = inventory;
    this.#onSale = new TtlCache(clock, { ttlMs: 6 * HOUR_MS, retryMs: MINUTE_MS, keepOnError: true });
  }

  async machineTypes(model: string, signal: AbortSignal): Promise<readonly MachineType[]> {
    const mig = await this.#inventory.find(model, signal);
    if (!mig) throw new InputError(unknownGroup(model).message);
    const { blueprint, own, choices } = await this.#choicesFor(mig, signal);
    return choices.map((other) => this.#catalog.offer(relabelled(blueprint, own, other), other, mig.ref.zone));
  }

  create(model: string, machineType: string, signal: AbortSignal): Promise<Outcome> {
    return attempt(async () => {
      const mig = await this.#inventory.find(model, signal);
      if (!mig || mig.autoprovisioned) return unknownGroup(model);
      const { own, choices } = await this.#choicesFor(mig, signal);
      const other = choices.find(({ name }) => name === machineType);
      if (!other) return refused("invalid", `a copy of ${mig.ref.name} cannot have the machine type ${machineType}`);

      const { project, zone } = mig.ref;
      const [name, description] = [copyName(mig.ref.name, machineType), markOf(mig.ref.name, machineType)];
      const existing = await this.#api.getManager({ project, zone, name }, signal).catch(unless(404));
      if (existing?.description === description) return ACCEPTED;
      if (existing) return refused("invalid", `a group ${name} exists that Bellows did not create`);

      const source = parseTemplateUrl(templateUrlOf(mig.manager));
      // A leftover from another zone, or from an earlier template of the model, must not be picked up.
      const copy = {
        project,
        region: source.region,
        name: `${name}-${digest(`${zone} ${templateUrl(source)}`).slice(-6)}`,
      };
      const properties = copyProperties(await this.#api.getTemplate(source, signal), own, other);
      const templated = await this.#insertTemplate(copy, { ...properties, name: copy.name, description }, signal);
      if (templated.kind !== "accepted") return templated;

      const identity = {
        name,
        description,
        baseInstanceName: name,
        instanceTemplate: templateUrl(copy),
        targetSize: 0,
      };
      const requestBody = { ...copyPolicies(mig.manager, own, other), ...identity };
      const operation = await this.#api.call("instanceGroupManagers.insert", signal, (compute, options) =>
        compute.instanceGroupManagers.insert({ project, zone, requestBody }, options),
      );
      return this.#finish(project, operation, signal);
    }, faultOf);
  }

  delete(group: string, signal: AbortSignal): Promise<Outcome> {
    return attempt(async () => {
      const mig = await this.#inventory.readAfresh(group, signal);
      if (!mig?.autoprovisioned) return refused("invalid", `${group} was not created by Bellows`);
      if (mig.target > 0 || mig.instances.length > 0 || mig.manager.targetStoppedSize) {
        return refused("stale", `${group} is not empty`);
      }
      const operation = await this.#api.call("instanceGroupManagers.delete", signal, (compute, options) =>
        compute.instanceGroupManagers.delete(managerParams(mig.ref), options),
      );
      const outcome = await this.#finish(mig.ref.project, operation, signal);
      if (outcome.kind === "accepted") await this.#deleteTemplate(parseTemplateUrl(templateUrlOf(mig.manager)), signal);
      return outcome;
    }, faultOf);
  }

  async #choicesFor({ ref, manager }: Mig, signal: AbortSignal) {
    const blueprint = await this.#catalog.blueprint(manager, signal);
    const own = await this.#catalog.machine(ref, blueprint.machineType, signal);
    const onSale = await this.#onSale.get(groupId({ ...ref, name: "" }), async () =>
      (await this.#api.listMachineTypes(ref, signal)).filter(({ deprecated }) => !deprecated?.state).map(machineOf),
    );
    return { blueprint, own, choices: onSale.filter((other) => suits(blueprint, own, other)) };
  }

  async #finish(project: string, operation: Operation, signal: AbortSignal): Promise<Outcome> {
    const outcome = await this.#api.finish(project, operation, signal, PATIENCE_MS);
    return outcome ?? { kind: "unknown", message: `operation ${operation.name} has not finished` };
  }

  /** A template of this name is left from an attempt that was cut short, and serves as well. */
  async #insertTemplate(
    { project, region }: TemplateName,
    requestBody: InstanceTemplate,
    signal: AbortSignal,
  ): Promise<Outcome> {
    const operation = await this.#api
      .call("instanceTemplates.insert", signal, (compute, options) =>
        region
          ? compute.regionInstanceTemplates.insert({ project, region, requestBody }, options)
          : compute.instanceTemplates.insert({ project, requestBody }, options),
      )
      .catch(unless(409));
    return operation ? this.#finish(project, operation, signal) : ACCEPTED;
  }

  async #deleteTemplate(template: TemplateName, signal: AbortSignal): Promise<void> {
    const { project, region, name: instanceTemplate } = template;
    try {
      // Someone may have pointed the group at a template of their own.
      if (!isMark((await this.#api.getTemplate(template, signal)).description)) return;
      await this.#api.call("instanceTemplates.delete", signal, (compute, options) =>
        region
          ? compute.regionInstanceTemplates.delete({ project, region, instanceTemplate }, options)
          : compute.instanceTemplates.delete({ project, instanceTemplate }, options),
      );
    } catch (error) {
      this.#log.warn(
        `The unused instance template ${instanceTemplate} could not be deleted: ${faultOf(error).message}`,
      );
    }
  }
}
