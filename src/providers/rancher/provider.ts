import { KubeError } from "../../kube/client.ts";
import { collectionPath, servedVersions } from "../../kube/discovery.ts";
import { SECOND_MS } from "../../model/duration.ts";
import type { CloudTraits, Group, Outcome } from "../../model/group.ts";
import type { Provider, Resize } from "../../ports/provider.ts";
import { type ManagementApi, statusOf } from "../clusterapi/api.ts";
import { DEFAULT_API_GROUP } from "../clusterapi/config.ts";
import {
  type Machine,
  type MachineObject,
  membershipOf,
  projectMachine,
  ROLLOUT,
  spansSets,
} from "../clusterapi/machines.ts";
import type { Members } from "../clusterapi/members.ts";
import { withNodesSpelling } from "../clusterapi/spelling.ts";
import * as writes from "../clusterapi/writes.ts";
import type { ProviderContext } from "../context.ts";
import { unknownGroup, unreadGroup } from "../shared/guards.ts";
import { withRepeats } from "../shared/repeat.ts";
import { Churn } from "./churn.ts";
import type { RancherConfig } from "./config.ts";
import {
  ANNOTATION_PREFIX,
  type ClusterObject,
  type MachinePool,
  managedPools,
  sizeOf,
  templateOf,
  withQuantity,
} from "./pools.ts";

const POOL_LABEL = "rke.cattle.io/rke-machine-pool-name";
const RELIST_AT_REST_MS = 30 * SECOND_MS;

const isAtRest = ({ target, instances }: Group): boolean =>
  instances.length === target && instances.every(({ state }) => state === "running");

/** Rancher's MachineDeployments always roll by themselves. */
function membersOf(pool: MachinePool, machines: readonly Machine[]): Members {
  const hasOldSets = spansSets(machines) || machines.some(({ outdated, deleting }) => outdated && !deleting);
  const membership = membershipOf(machines, pool.quantity ?? 0);
  const rollingItself = hasOldSets ? ROLLOUT : undefined;
  // An edit of the machine config leaves the pool as it was, and shows only in the name of the MachineSet.
  const revision = machines
    .find(({ outdated }) => outdated === false)
    ?.owner?.split("/")
    .at(-1);
  const hold = pool.paused ? "the pool is paused" : (rollingItself ?? membership.hold);
  return { ...membership, hasOldSets, revision, rollingItself, hold };
}

/** It polls and updates, because existing tokens can neither watch nor patch. */
export class RancherProvider implements Provider {
  readonly traits: CloudTraits = {
    name: "rancher",
    balancingIgnoredLabels: [],
    resourceHint: `the pool's machineDeploymentAnnotations ${ANNOTATION_PREFIX}resource-cpu, -memory and -ephemeral-storage`,
  };

  readonly #api: ManagementApi;
  readonly #config: RancherConfig;
  readonly #context: ProviderContext;
  readonly #clusterPath: string;
  #machineVersion: string | undefined;
  #churns = new Map<string, Churn>();
  /** The last reading, while no Machine is coming or going. It stands until the Cluster changes or it is old. */
  #atRest: { readonly version: string | undefined; readonly untilMs: number; readonly groups: Group[] } | undefined;
  #lastWrite: Promise<unknown> = Promise.resolve();

  constructor(api: ManagementApi, config: RancherConfig, context: ProviderContext) {
    this.#api = api;
    this.#config = config;
    this.#context = context;
    this.#clusterPath = `${collectionPath("provisioning.cattle.io/v1", "clusters", config.clusterNamespace)}/${config.clusterName}`;
    this.#machineVersion = config.machineVersion;
  }

  async observe(signal: AbortSignal): Promise<readonly Group[]> {
    return withNodesSpelling(await this.#readGroups(signal), this.#context.nodes());
  }

  async #readGroups(signal: AbortSignal): Promise<readonly Group[]> {
    const cluster = await this.#readCluster(signal);
    const [version, nowMs] = [cluster.metadata?.resourceVersion, this.#context.clock.now()];
    if (this.#atRest && this.#atRest.version === version && nowMs < this.#atRest.untilMs) return this.#atRest.groups;

    const pools = managedPools(cluster);
    const machines = await this.#listMachines(signal);
    this.#churns = new Map(pools.map(({ name }) => [name, this.#churns.get(name) ?? new Churn()]));
    const groups = pools.map((pool) => this.#groupOf(pool, machines.get(pool.name) ?? []));
    this.#atRest = groups.every(isAtRest) ? { version, untilMs: nowMs + RELIST_AT_REST_MS, groups } : undefined;
    return groups;
  }

  grow(id: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    const once = () => this.#inTurn(() => writes.grow(() => this.#readSize(id, signal), size));
    return withRepeats(once, this.#context.clock)(id, size, signal);
  }

  trim(id: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#inTurn(() => writes.trim(() => this.#readAll(id, signal), size));
  }

  remove(id: string, instanceIds: readonly string[], signal: AbortSignal): Promise<Outcome> {
    const mark: writes.Marker = async (...change) =>
      writes.marker(this.#api, await this.#machineApiVersion(signal), this.#context.clock.now(), signal)(...change);
    return this.#inTurn(() => writes.remove(() => this.#readAll(id, signal), instanceIds, mark));
  }

  close(): void {
    void this.#api.client.close();
  }

  /** All pools are one object, so writes at the same time would only conflict. */
  #inTurn(write: () => Promise<Outcome>): Promise<Outcome> {
    const outcome = this.#lastWrite.then(write);
    this.#lastWrite = outcome;
    return outcome;
  }

  #groupOf(pool: MachinePool, listed: readonly Machine[]): Group {
    const { error, ...size } = sizeOf(pool);
    if (error) return unreadGroup(size.id, error);
    const { machines = listed, failure } = this.#churns.get(size.id)?.follow(listed, size.target) ?? {};
    const { instances, leaving, hold, revision, rollingItself } = membersOf(pool, machines);
    const warnings: string[] = [];
    const template = templateOf(pool, warnings);
    if (!template && (size.min === 0 || size.target === 0)) {
      warnings.push(`to scale from zero, set the annotations ${ANNOTATION_PREFIX}resource-cpu and resource-memory`);
    }
    return {
      ...size,
      instances,
      shortfallFailure: failure,
      template,
      options: {},
      revision,
      rollingItself,
      removalHold: hold,
      ...(leaving.length > 0 && { removalPending: true }),
      warnings,
    };
  }

  #readCluster(signal: AbortSignal): Promise<ClusterObject> {
    return this.#api.request("get cluster", "GET", this.#clusterPath, signal);
  }

  async #readSize(id: string, signal: AbortSignal): Promise<writes.SizeReading & { readonly pool: MachinePool }> {
    const cluster = await this.#readCluster(signal);
    const pool = managedPools(cluster).find(({ name }) => name === id);
    if (!pool) throw new KubeError({ status: 404, message: unknownGroup(id).message, retryAfterMs: undefined });
    const resize = async (quantity: number): Promise<void> => {
      await this.#api.request("update cluster", "PUT", this.#clusterPath, signal, withQuantity(cluster, id, quantity));
    };
    return { ...sizeOf(pool), pool, resize };
  }

  async #readAll(id: string, signal: AbortSignal): Promise<writes.FullReading> {
    const size = await this.#readSize(id, signal);
    return { ...size, ...membersOf(size.pool, (await this.#listMachines(signal)).get(id) ?? []) };
  }

  async #machineApiVersion(signal: AbortSignal): Promise<string> {
    this.#machineVersion ??= (
      await this.#api.call("discover", (client) => servedVersions(client, DEFAULT_API_GROUP, signal))
    )[0];
    if (!this.#machineVersion) throw new Error(`${this.#api.client.server} does not serve ${DEFAULT_API_GROUP}`);
    return `${DEFAULT_API_GROUP}/${this.#machineVersion}`;
  }

  /** By pool. Rancher shortens long MachineDeployment names, so the selector names the cluster. */
  async #listMachines(signal: AbortSignal): Promise<Map<string | undefined, Machine[]>> {
    const { clusterName, clusterNamespace, machineVersion } = this.#config;
    const path = collectionPath(await this.#machineApiVersion(signal), "machines", clusterNamespace);
    const byPool = new Map<string | undefined, Machine[]>();
    const take = (object: MachineObject): void => {
      const [pool, machine] = [object.metadata?.labels?.[POOL_LABEL], projectMachine(object, DEFAULT_API_GROUP)];
      if (!byPool.get(pool)?.push(machine)) byPool.set(pool, [machine]);
    };
    try {
      await this.#api.list({ path, labelSelector: `${DEFAULT_API_GROUP}/cluster-name=${clusterName}` }, take, signal);
    } catch (error) {
      // An upgrade of Rancher can retire the version that was found at the start.
      if (statusOf(error) === 404) this.#machineVersion = machineVersion;
      throw error;
    }
    return byPool;
  }
}
