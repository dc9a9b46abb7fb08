/** MachineDeployments, MachineSets and MachinePools: the objects with a number of replicas. */
import type { ApiObject } from "../../kube/wire/format.ts";
import type { Labels } from "../../model/labels.ts";
import { boundsOf, type DeclaredBounds } from "./bounds.ts";
import { type Config, DEFAULT_API_GROUP, isDiscovered } from "./config.ts";
import { ownerOf } from "./machines.ts";

export const PLURALS = {
  MachineDeployment: "machinedeployments",
  MachineSet: "machinesets",
  MachinePool: "machinepools",
} as const;

export type ScalableKind = keyof typeof PLURALS;

const PAUSED_ANNOTATION = `${DEFAULT_API_GROUP}/paused`;
const REVISION_ANNOTATION = "machinedeployment.clusters.x-k8s.io/revision";

/** v1beta1 names the `apiVersion`, and v1beta2 only the `apiGroup`. */
export interface InfrastructureRef {
  readonly apiVersion?: string;
  readonly apiGroup?: string;
  readonly kind?: string;
  readonly name?: string;
}

export interface MachineTemplate {
  readonly metadata?: { readonly labels?: Labels };
  readonly spec?: {
    readonly version?: string;
    readonly failureDomain?: string;
    readonly bootstrap?: { readonly configRef?: { readonly name?: string }; readonly dataSecretName?: string };
    readonly infrastructureRef?: InfrastructureRef;
    readonly taints?: readonly { readonly key?: string; readonly value?: string; readonly effect?: string }[];
  };
}

export interface ScalableObject extends ApiObject {
  readonly spec?: {
    readonly clusterName?: string;
    readonly replicas?: number;
    readonly paused?: boolean;
    /** v1beta2 has it under `rollout`. */
    readonly strategy?: { readonly type?: string };
    readonly rollout?: { readonly strategy?: { readonly type?: string } };
    readonly selector?: { readonly matchLabels?: Labels };
    readonly providerIDList?: readonly string[];
    readonly failureDomains?: readonly string[];
    readonly template?: MachineTemplate;
  };
  readonly status?: { readonly replicas?: number };
}

export interface Scalable {
  /** `Kind/namespace/name`. */
  readonly id: string;
  readonly kind: ScalableKind;
  readonly namespace: string;
  readonly name: string;
  readonly version: string;
  /** The MachineDeployment of a MachineSet. */
  readonly owner: string | undefined;
  readonly revision: number;
  /** RFC 3339 in UTC, so it sorts as text. */
  readonly created: string;
  readonly replicas: number;
  readonly hasMachines: boolean;
  /** Set for a node group. Those are few, and an update needs the whole object. */
  readonly managed: (DeclaredBounds & { readonly object: ScalableObject }) | undefined;
}

export type NodeGroup = Scalable & { readonly managed: NonNullable<Scalable["managed"]> };

export const isNodeGroup = (scalable: Scalable | undefined): scalable is NodeGroup => scalable?.managed !== undefined;

// An update that leaves them out keeps them, and they are most of the object.
function withoutManagedFields(object: ScalableObject): ScalableObject {
  const { managedFields: _dropped, ...metadata } = { managedFields: undefined, ...object.metadata };
  return { ...object, metadata };
}

export function projectScalable(kind: ScalableKind, object: ScalableObject, { apiGroup, filters }: Config): Scalable {
  const { name = "", namespace = "", labels = {}, annotations = {}, resourceVersion = "" } = object.metadata ?? {};
  const owner = ownerOf(object, ["MachineDeployment"]);
  const bounds = boundsOf(annotations, `${apiGroup}/cluster-api-autoscaler-node-group-`);
  const clusterName = object.spec?.clusterName || labels[`${apiGroup}/cluster-name`];
  const isManaged =
    owner === undefined &&
    (bounds.max > 0 || bounds.error !== undefined) &&
    annotations[PAUSED_ANNOTATION] === undefined &&
    !object.metadata?.deletionTimestamp &&
    isDiscovered(filters, { namespace, clusterName, labels });
  return {
    id: `${kind}/${namespace}/${name}`,
    kind,
    namespace,
    name,
    version: resourceVersion,
    owner,
    revision: Number(annotations[REVISION_ANNOTATION]) || 0,
    created: object.metadata?.creationTimestamp ?? "",
    replicas: object.spec?.replicas ?? 0,
    hasMachines: (object.status?.replicas ?? 0) > 0,
    managed: isManaged ? { ...bounds, object: withoutManagedFields(object) } : undefined,
  };
}

/** Narrows a list to the group's own MachineSets or Machines and maybe some others; their owners settle it. */
export function selectorOf({ kind, managed }: NodeGroup, apiGroup: string): string {
  const { selector, clusterName } = managed.object.spec ?? {};
  const labels =
    kind === "MachinePool" && clusterName ? { [`${apiGroup}/cluster-name`]: clusterName } : selector?.matchLabels;
  return Object.entries(labels ?? {})
    .map((pair) => pair.join("="))
    .join();
}

/** The zones that a MachinePool spans. Azure's failure domains are bare numbers, which no node's zone label is. */
export function zonesOf({ spec }: ScalableObject): readonly string[] | undefined {
  const domains = spec?.failureDomains ?? [];
  return domains.length > 1 && !domains.some((domain) => /^\d+$/.test(domain)) ? domains : undefined;
}
