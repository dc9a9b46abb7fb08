/** What node pools and instance pools have in common. */
import type { Group, Instance, LaunchFailure } from "../../model/group.ts";
import type { Labels } from "../../model/labels.ts";
import type { Taint } from "../../model/taints.ts";

export type PoolKindName = "nodepool" | "instancepool";

/** Where pools are listed. */
export interface Scope {
  readonly kind: PoolKindName;
  readonly compartmentId: string;
  /** For node pools. */
  readonly clusterId?: string | undefined;
}

/** What a list shows of a pool. It names no machines. */
export interface PoolSummary {
  readonly id: string;
  readonly freeformTags: Labels;
  readonly definedTags: Readonly<Record<string, Readonly<Record<string, unknown>>>>;
  /** Changes when anything listed does. */
  readonly fingerprint: string;
}

export interface Member extends Pick<Instance, "id" | "state" | "failure" | "outdated"> {
  readonly compartmentId: string;
}

/** What a pool's next machine is made from. */
export interface Blueprint {
  readonly shape: string;
  readonly ocpus?: number | undefined;
  readonly vcpus?: number | undefined;
  readonly memoryGib?: number | undefined;
  /** The guaranteed share of a burstable machine's cores. */
  readonly baseline?: number | undefined;
  readonly bootVolumeGib?: number | undefined;
  readonly preemptible: boolean;
  readonly availabilityDomains?: readonly string[] | undefined;
  readonly faultDomain?: string | undefined;
  readonly labels?: Labels | undefined;
  readonly taints?: readonly Taint[] | undefined;
  readonly maxPods?: number | undefined;
  readonly kubeletArguments?: string | undefined;
}

export interface WorkRequestMark {
  readonly id: string;
  readonly acceptedMs: number;
}

/** What became of the machines that a pool's size asks for and that it does not list. */
export interface Shortfall {
  /** A machine may still appear, so lowering the size could cost a running one. */
  readonly launching: boolean;
  readonly failure?: LaunchFailure | undefined;
  /** The work request that the failure was read from. */
  readonly workRequest?: WorkRequestMark | undefined;
}

export interface Pool extends Pick<Group, "revision" | "rollingItself"> {
  readonly id: string;
  readonly scope: Scope;
  readonly etag: string | undefined;
  readonly size: number;
  readonly members: readonly Member[];
  readonly shortfall?: Shortfall | undefined;
  readonly freeformTags: Labels;
  /** One for each shape that OCI may choose. */
  readonly blueprints: readonly Blueprint[];
  readonly warnings: readonly string[];
}

/** The calls that differ between the two kinds of pool. */
export interface PoolKind {
  list(scope: Scope, signal: AbortSignal): Promise<PoolSummary[]>;
  read(id: string, signal: AbortSignal): Promise<Pool>;
  /** Writes the size and nothing else, unless the pool has changed since it was read. */
  resize(pool: Pool, size: number, signal: AbortSignal): Promise<void>;
  /** Terminates one machine and lowers the size by one. */
  remove(pool: Pool, instanceId: string, signal: AbortSignal): Promise<void>;
}

export type PoolKinds = Readonly<Record<PoolKindName, PoolKind>>;

/** Undefined unless both are known. */
export const differs = (own: string | undefined, wanted: string | undefined): boolean | undefined =>
  own && wanted ? own !== wanted : undefined;

export const isGone = (state: string | undefined): boolean => /^(DELET|TERMINAT)(ING|ED)$/i.test(state ?? "");

/** An OCID reads `ocid1.KIND.REALM.REGION.UNIQUE`. */
export function parseOcid(ocid: string): { kind: string; realm: string; region: string } | undefined {
  const [, kind, realm = "", region = ""] = /^ocid1\.([a-z]+)\.(\w+)\.([\w-]*)\.[\w.-]+$/.exec(ocid) ?? [];
  return kind === undefined ? undefined : { kind, realm, region };
}

export function kindOf(poolId: string): PoolKindName | undefined {
  const kind = parseOcid(poolId)?.kind;
  return kind === "nodepool" || kind === "instancepool" ? kind : undefined;
}
