/** Cluster API's Machines, and what they say about the group that owns them. Rancher's pools have the same ones. */
import type { ApiObject } from "../../kube/wire/format.ts";
import { digest } from "../../model/digest.ts";
import type { Instance, LaunchFailure } from "../../model/group.ts";
import { launchFailure } from "../shared/outcome.ts";

/** Starts the value of the deletion marks that Bellows sets. Cluster API looks only at the annotation's presence. */
const OWN_MARK = "kube-bellows";
const KEEPING = " keeping ";
/** An annotation is small, and a pool may have thousands of Machines. */
const shortDigest = (machineId: string): string => digest(machineId).slice(-6);

/** The value of a deletion mark. It lists the Machines that are to stay, so that their loss shows after a restart too. */
export function ownMark(nowMs: number, kept: readonly string[]): string {
  const mark = `${OWN_MARK} ${new Date(nowMs).toISOString()}`;
  return kept.length > 0 ? mark + KEEPING + kept.map(shortDigest).join() : mark;
}

interface FailureFields {
  readonly failureReason?: string;
  readonly failureMessage?: string;
}

interface Conditions {
  readonly conditions?: readonly { readonly type?: string; readonly status?: string; readonly reason?: string }[];
}

export interface MachineObject extends ApiObject {
  readonly spec?: { readonly providerID?: string; readonly version?: string };
  readonly status?: FailureFields &
    Conditions & {
      readonly v1beta2?: Conditions;
      readonly phase?: string;
      readonly nodeRef?: { readonly name?: string };
      readonly deprecated?: { readonly v1beta1?: FailureFields };
    };
}

export interface Machine {
  /** `namespace/name`. Unlike the provider id, it exists from the first moment. */
  readonly id: string;
  /** `Kind/namespace/name` of its MachineSet or MachinePool. */
  readonly owner: string | undefined;
  readonly providerId: string | undefined;
  readonly nodeName: string | undefined;
  readonly deleting: boolean;
  readonly kubernetesVersion: string | undefined;
  /** By its `UpToDate` condition, which only newer releases of Cluster API set. */
  readonly outdated: boolean | undefined;
  /** Who asked that it be the first to go. */
  readonly mark: "own" | "foreign" | undefined;
  /** Digests of the Machines that were to stay when Bellows marked this one. */
  readonly kept: readonly string[] | undefined;
  readonly failure: LaunchFailure | undefined;
}

export const markAnnotation = (apiGroup: string): string => `${apiGroup}/delete-machine`;

export function ownerOf({ metadata }: ApiObject, kinds: readonly string[]): string | undefined {
  const owner = metadata?.ownerReferences?.find(({ kind = "" }) => kinds.includes(kind));
  return owner && `${owner.kind}/${metadata?.namespace}/${owner.name}`;
}

function failureOf({ status }: MachineObject): LaunchFailure | undefined {
  const { failureReason, failureMessage } = { ...status?.deprecated?.v1beta1, ...status };
  if (status?.nodeRef?.name || !(failureReason || failureMessage || status?.phase === "Failed")) return undefined;
  const failure = launchFailure(failureReason || "ProvisioningFailed", failureMessage || "the Machine has failed");
  const isStockOut = failure.kind === "other" && failureReason === "InsufficientResources";
  return isStockOut ? { ...failure, kind: "capacity" } : failure;
}

function outdatedOf({ status }: MachineObject): boolean | undefined {
  const condition = (status?.v1beta2 ?? status)?.conditions?.find(({ type }) => type === "UpToDate");
  if (condition?.status === "True") return false;
  // The other reason, `Updating`, is an update in place.
  return condition?.reason === "NotUpToDate" ? true : undefined;
}

export function projectMachine(object: MachineObject, apiGroup: string): Machine {
  const { metadata, spec, status } = object;
  const mark = metadata?.annotations?.[markAnnotation(apiGroup)];
  return {
    id: `${metadata?.namespace}/${metadata?.name}`,
    owner: ownerOf(object, ["MachineSet", "MachinePool"]),
    providerId: spec?.providerID || undefined,
    nodeName: status?.nodeRef?.name || undefined,
    deleting: Boolean(metadata?.deletionTimestamp),
    kubernetesVersion: spec?.version || undefined,
    outdated: outdatedOf(object),
    mark: mark === undefined ? undefined : mark.startsWith(OWN_MARK) ? "own" : "foreign",
    kept: mark?.split(KEEPING)[1]?.split(","),
    failure: failureOf(object),
  };
}

export interface Membership {
  readonly instances: readonly Instance[];
  /** The marked Machines that the target no longer covers, and that Cluster API is about to delete. */
  readonly leaving: readonly Machine[];
  /** Those that carry a mark although the target covers them. */
  readonly idlyMarked: readonly Machine[];
  /** Why lowering the target now would not remove just the Machines that Bellows marks. */
  readonly hold: string | undefined;
}

export const ROLLOUT = "a rollout is in progress";

export const spansSets = (machines: readonly Machine[]): boolean =>
  new Set(machines.filter(({ deleting }) => !deleting).map(({ owner }) => owner)).size > 1;

/** A marked Machine that is still here, although one has gone that was to stay. */
function passedOver(live: readonly Machine[], idlyMarked: readonly Machine[]): Machine | undefined {
  if (!idlyMarked.some(({ kept }) => kept)) return undefined;
  const present = new Set(live.map(({ id }) => shortDigest(id)));
  return idlyMarked.find(({ kept }) => kept?.some((each) => !present.has(each)));
}

function holdOf(live: readonly Machine[], surplus: number, leaving: number, idlyMarked: readonly Machine[]) {
  const survivor = passedOver(live, idlyMarked);
  if (survivor) {
    const cure = "to allow removals again, delete that Machine or remove its delete-machine annotation";
    return `another Machine went in place of ${survivor.id}, so the pool seems to ignore deletion marks; ${cure}`;
  }
  if (surplus < 0) return `Cluster API has yet to create ${-surplus} of its Machines`;
  if (surplus > leaving) return `Cluster API is about to delete ${surplus - leaving} of its Machines`;
  const foreign = idlyMarked.find((machine) => machine.mark === "foreign");
  return foreign && `Machine ${foreign.id} would go instead: delete it, or remove its delete-machine annotation`;
}

/** Cluster API deletes the Machines that exceed the target: marked ones first, and equals in the order of names. */
export function membershipOf(machines: readonly Machine[], target: number): Membership {
  const sorted = machines.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  const live = sorted.filter((machine) => !machine.deleting);
  const surplus = live.length - target;
  const idlyMarked = live.filter((machine) => machine.mark);
  const leaving = new Set(idlyMarked.splice(0, Math.max(0, surplus)));
  const instances = sorted.map(
    (machine): Instance => ({
      id: machine.id,
      providerId: machine.providerId,
      // Names repeat between the clusters of one management cluster, and provider ids do not.
      nodeName: machine.providerId ? undefined : machine.nodeName,
      ...(!machine.nodeName && { likelyNodeName: machine.id.slice(machine.id.indexOf("/") + 1) }),
      state: machine.deleting || leaving.has(machine) ? "deleting" : machine.nodeName ? "running" : "creating",
      failure: machine.failure,
      outdated: machine.outdated,
    }),
  );
  return { instances, leaving: [...leaving], idlyMarked, hold: holdOf(live, surplus, leaving.size, idlyMarked) };
}
