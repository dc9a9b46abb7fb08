/** Compute instance pools. */
import type { models } from "oci-core";
import { digest } from "../../model/digest.ts";
import { HOUR_MS, MINUTE_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { Clock } from "../../ports/clock.ts";
import { TtlCache } from "../shared/cache.ts";
import { liveInstances } from "../shared/guards.ts";
import type { OciApi } from "./api.ts";
import { type Blueprint, differs, isGone, type Member, type PoolKind, type Shortfall } from "./pool.ts";
import { explainShortfall, type WorkRequestSource } from "./work-requests.ts";

const BASELINES: Readonly<Record<string, number>> = { BASELINE_1_8: 1 / 8, BASELINE_1_2: 1 / 2 };

function memberOf(instance: models.InstanceSummary, pool: models.InstancePool): Member[] {
  const { id, compartmentId, state: text } = instance;
  const state = text.toUpperCase();
  if (state === "TERMINATED") return [];
  if (state === "TERMINATING") return [{ id, compartmentId, state: "deleting" }];
  // A stopped machine is still part of the size.
  const starting = state === "PROVISIONING" || state === "STARTING";
  const outdated = differs(instance.instanceConfigurationId, pool.instanceConfigurationId);
  return [{ id, compartmentId, state: starting ? "creating" : "running", outdated }];
}

function blueprintsOf({ instanceDetails: details }: models.InstanceConfiguration): Blueprint[] {
  const options = details && "options" in details && details.options?.length ? details.options : [details];
  return options.map((compute) =>
    blueprintOf(compute && "launchDetails" in compute ? compute.launchDetails : undefined),
  );
}

function blueprintOf(launch: models.InstanceConfigurationLaunchInstanceDetails | undefined): Blueprint {
  if (!launch?.shape) throw new Error("it names no shape");
  const { shapeConfig, sourceDetails: source } = launch;
  return {
    shape: launch.shape,
    ocpus: shapeConfig?.ocpus,
    vcpus: shapeConfig?.vcpus,
    memoryGib: shapeConfig?.memoryInGBs,
    baseline: BASELINES[shapeConfig?.baselineOcpuUtilization ?? ""],
    bootVolumeGib: source && "bootVolumeSizeInGBs" in source ? source.bootVolumeSizeInGBs : undefined,
    preemptible: Boolean(launch.preemptibleInstanceConfig),
  };
}

export function instancePools(api: OciApi, clock: Clock, memberCompartmentId: string | undefined): PoolKind {
  // What an instance configuration launches never changes.
  const configurations = new TtlCache<Blueprint[]>(clock, {
    ttlMs: 24 * HOUR_MS,
    retryMs: MINUTE_MS,
    keepOnError: true,
  });

  async function readBlueprints(pool: models.InstancePool, warnings: string[], signal: AbortSignal) {
    const { instanceConfigurationId, placementConfigurations } = pool;
    const load = () =>
      api.call("computeManagement", "GetInstanceConfiguration", signal, async (client) => {
        return blueprintsOf((await client.getInstanceConfiguration({ instanceConfigurationId })).instanceConfiguration);
      });
    try {
      const availabilityDomains = placementConfigurations?.map((placement) => placement.availabilityDomain);
      return (await configurations.get(instanceConfigurationId, load)).map((each) => ({
        ...each,
        availabilityDomains,
      }));
    } catch (error) {
      warnings.push(`instance configuration ${instanceConfigurationId} gives no template: ${messageOf(error)}`);
      return [];
    }
  }

  async function readMembers(pool: models.InstancePool, signal: AbortSignal): Promise<Member[]> {
    const members = new Map<string, Member>();
    for (const compartmentId of new Set([pool.compartmentId, memberCompartmentId ?? pool.compartmentId])) {
      const instances = await api.list("computeManagement", "ListInstancePoolInstances", signal, (client, paging) =>
        client.listInstancePoolInstances({ instancePoolId: pool.id, compartmentId, ...paging }),
      );
      for (const member of instances.flatMap((each) => memberOf(each, pool))) members.set(member.id, member);
      if (members.size > 0 || pool.size === 0) break;
    }
    return [...members.values()];
  }

  const workRequestsOf = ({ id, compartmentId }: models.InstancePool, signal: AbortSignal): WorkRequestSource => ({
    async launches() {
      const requests = await api.list("workRequests", "ListWorkRequests", signal, (client, paging) =>
        client.listWorkRequests({ compartmentId, resourceId: id, ...paging }),
      );
      return requests.filter(({ operationType }) => operationType === "LaunchInstancesInPool");
    },
    errors: (workRequestId) =>
      api.list("workRequests", "ListWorkRequestErrors", signal, (client, paging) =>
        client.listWorkRequestErrors({ workRequestId, ...paging }),
      ),
  });

  return {
    async list({ compartmentId }, signal) {
      const pools = await api.list("computeManagement", "ListInstancePools", signal, (client, paging) =>
        client.listInstancePools({ compartmentId, ...paging }),
      );
      return pools
        .filter((pool) => !isGone(pool.lifecycleState))
        .map((pool) => ({
          id: pool.id,
          freeformTags: pool.freeformTags ?? {},
          definedTags: pool.definedTags ?? {},
          fingerprint: digest(JSON.stringify(pool)),
        }));
    },

    async read(id, signal) {
      const { instancePool: pool, etag } = await api.call("computeManagement", "GetInstancePool", signal, (client) =>
        client.getInstancePool({ instancePoolId: id }),
      );
      const { size, lifecycleState: state, compartmentId, freeformTags } = pool;
      if (isGone(state) || state.startsWith("STOP")) throw new Error(`the instance pool is ${state}`);
      const members = await readMembers(pool, signal);
      const warnings: string[] = [];
      let shortfall: Shortfall | undefined;
      if (liveInstances(members).length < size) {
        // The list of members lags, so only a launch that has failed proves that no machine is hidden.
        shortfall = (await explainShortfall(workRequestsOf(pool, signal), warnings)) ?? { launching: true };
      }
      const blueprints = await readBlueprints(pool, warnings, signal);
      const scope = { kind: "instancepool", compartmentId } as const;
      return {
        id,
        scope,
        etag,
        size,
        members,
        shortfall,
        freeformTags: freeformTags ?? {},
        blueprints,
        revision: pool.instanceConfigurationId,
        warnings,
      };
    },

    async resize({ id, etag }, size, signal) {
      await api.call("computeManagement", "UpdateInstancePool", signal, (client) =>
        client.updateInstancePool({
          instancePoolId: id,
          updateInstancePoolDetails: { size },
          ...(etag && { ifMatch: etag }),
        }),
      );
    },

    async remove({ id, etag }, instanceId, signal) {
      await api.call("computeManagement", "DetachInstancePoolInstance", signal, (client) =>
        client.detachInstancePoolInstance({
          instancePoolId: id,
          detachInstancePoolInstanceDetails: { instanceId, isDecrementSize: true, isAutoTerminate: true },
          // A repeat that was made from the same reading is replayed, not carried out again.
          opcRetryToken: digest(`${instanceId} ${etag}`) + digest(instanceId),
        }),
      );
    },
  };
}
