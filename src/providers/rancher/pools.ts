/** The machine pools of a provisioning Cluster. */
import type { ApiObject } from "../../kube/wire/format.ts";
import type { NodeTemplate } from "../../model/group.ts";
import type { Labels } from "../../model/labels.ts";
import { CPU, EPHEMERAL_STORAGE, MEMORY } from "../../model/resources.ts";
import { boundsOf, type DeclaredBounds } from "../clusterapi/bounds.ts";
import { parseQuantity, parseTaint } from "../shared/declared.ts";
import { buildTemplate } from "../shared/template.ts";

export const ANNOTATION_PREFIX = "cluster.provisioning.cattle.io/autoscaler-";

export interface MachinePool {
  readonly name: string;
  readonly quantity?: number;
  readonly paused?: boolean;
  readonly machineOS?: string;
  readonly labels?: Labels;
  readonly taints?: readonly { readonly key?: string; readonly value?: string; readonly effect?: string }[];
  readonly machineDeploymentAnnotations?: Labels;
}

/** Only the fields that are read. The object keeps all the others, and is written back whole. */
export interface ClusterObject extends ApiObject {
  readonly spec?: { readonly rkeConfig?: { readonly machinePools?: readonly MachinePool[] } };
}

/** The pools that have both bounds. */
export function managedPools({ metadata, spec }: ClusterObject): MachinePool[] {
  const pools = spec?.rkeConfig?.machinePools;
  if (!pools) throw new Error(`the cluster ${metadata?.name} has no spec.rkeConfig.machinePools`);
  return pools.filter(({ machineDeploymentAnnotations: annotations }) =>
    ["min-size", "max-size"].every((suffix) => annotations?.[ANNOTATION_PREFIX + suffix] !== undefined),
  );
}

export function sizeOf(pool: MachinePool): DeclaredBounds & { readonly id: string; readonly target: number } {
  const { min, max, error } = boundsOf(pool.machineDeploymentAnnotations ?? {}, ANNOTATION_PREFIX);
  const missing = typeof pool.quantity === "number" ? undefined : "the pool has no quantity";
  return { id: pool.name, min, max, target: pool.quantity ?? 0, error: error ?? missing };
}

export function withQuantity(cluster: ClusterObject, poolName: string, quantity: number): ClusterObject {
  const rkeConfig = cluster.spec?.rkeConfig;
  const machinePools = (rkeConfig?.machinePools ?? []).map((pool) =>
    pool.name === poolName ? { ...pool, quantity } : pool,
  );
  return { ...cluster, spec: { ...cluster.spec, rkeConfig: { ...rkeConfig, machinePools } } };
}

/** The pool's next node. It needs the CPU and the memory. */
export function templateOf(pool: MachinePool, warnings: string[]): NodeTemplate | undefined {
  const amounts = [CPU, MEMORY, EPHEMERAL_STORAGE].map((resource) => {
    const key = `${ANNOTATION_PREFIX}resource-${resource}`;
    const text = pool.machineDeploymentAnnotations?.[key];
    return [resource, text ? parseQuantity(resource, text, `annotation ${key}`, warnings) : undefined] as const;
  });
  const capacity = Object.fromEntries(amounts);
  if (!capacity[CPU] || !capacity[MEMORY]) return undefined;
  const taints = (pool.taints ?? []).flatMap(
    ({ key = "", value = "", effect = "" }) => parseTaint(`${key}=${value}:${effect}`, "taints", warnings) ?? [],
  );
  return buildTemplate({ os: pool.machineOS, labels: pool.labels, taints, capacity });
}
