/** The three writes, for any group that is a number of Machines. Each size is written on condition of its reading. */
import { collectionPath } from "../../kube/discovery.ts";
import type { Outcome } from "../../model/group.ts";
import type { Resize } from "../../ports/provider.ts";
import { mapLimited } from "../shared/batch.ts";
import { liveInstances, type Reading, refuseGrow, refuseRemove, refuseTrim, removable } from "../shared/guards.ts";
import { attempt, refused } from "../shared/outcome.ts";
import { despiteConflicts, faultOf, type ManagementApi, statusOf } from "./api.ts";
import { type MachineObject, markAnnotation, ownMark } from "./machines.ts";
import type { Members } from "./members.ts";

const MARKS_AT_ONCE = 8;

export interface SizeReading extends Omit<Reading, "instances"> {
  /** Throws a conflict unless the group is still as it was read. */
  resize(target: number): Promise<void>;
}

export interface FullReading extends SizeReading, Members {
  /** A MachinePool's infrastructure provider chooses the machine that goes, and need not read the marks. */
  readonly mayIgnoreMarks?: boolean;
}

/** Sets or lifts the deletion mark of a Machine. `kept` are the Machines that must not go in its place. */
export type Marker = (
  machineId: string,
  marked: boolean,
  kept?: readonly string[],
) => Promise<MachineObject | undefined>;

export function marker(api: ManagementApi, apiVersion: string, nowMs: number, signal: AbortSignal): Marker {
  const key = markAnnotation(apiVersion.slice(0, apiVersion.indexOf("/")));
  return (machineId, marked, kept = []) =>
    despiteConflicts(async () => {
      const [namespace, name] = machineId.split("/");
      const path = `${collectionPath(apiVersion, "machines", namespace)}/${name}`;
      try {
        // Existing roles grant update, and not patch.
        const machine = await api.request<MachineObject>("get machine", "GET", path, signal);
        const value = marked ? ownMark(nowMs, kept) : undefined;
        const metadata = { ...machine.metadata, annotations: { ...machine.metadata?.annotations, [key]: value } };
        return await api.request<MachineObject>("update machine", "PUT", path, signal, { ...machine, metadata });
      } catch (error) {
        if (statusOf(error) === 404) return undefined;
        throw error;
      }
    });
}

/** `read` may answer from a cache the first time: the write fails unless that reading is current. */
export function grow(read: (isFirst: boolean) => Promise<SizeReading>, size: Resize): Promise<Outcome> {
  const write = async (isFirst: boolean) => {
    const group = await read(isFirst);
    return refuseGrow({ ...group, instances: [] }, size) ?? group.resize(size.to);
  };
  return attempt(() => despiteConflicts(write), faultOf);
}

export function trim(read: () => Promise<FullReading>, size: Resize): Promise<Outcome> {
  const write = async () => {
    const group = await read();
    if (group.hasOldSets) return refused("stale", `a decrease of ${group.id} may fall on an earlier MachineSet`);
    return refuseTrim(group, size) ?? group.resize(size.to);
  };
  return attempt(() => despiteConflicts(write), faultOf);
}

/**
 * Marks the Machines and then lowers the target. Whether a mark has been paid for is read from the counts, so a
 * repeat after a crash or a lost reply lowers the target exactly once.
 */
export async function remove(read: () => Promise<FullReading>, ids: readonly string[], mark: Marker): Promise<Outcome> {
  const wanted = new Set(ids);
  const newlyMarked: string[] = [];
  const unmark = (machineIds: readonly string[]) => mapLimited(machineIds, MARKS_AT_ONCE, (id) => mark(id, false));

  async function write(): Promise<Outcome | void> {
    const group = await read();
    // Until the target drops, Cluster API may take a new mark for an earlier one. Both must go in the end.
    for (const { id, mark } of group.leaving) if (mark === "own") wanted.add(id);
    const victims = removable(group, [...wanted]);
    const refusal = refuseRemove(group, victims);
    if (refusal || victims.length === 0) return refusal;
    if (group.hold) return refused("stale", `no machine of ${group.id} can be removed now: ${group.hold}`);
    const held = victims.find(({ removalHold }) => removalHold);
    if (held) return refused("stale", `${held.id} cannot be removed now: ${held.removalHold}`);

    const marked = new Set(group.idlyMarked.map(({ id }) => id));
    await unmark([...marked].filter((id) => !wanted.has(id)));
    const unmarked = victims.map(({ id }) => id).filter((id) => !marked.has(id));
    const staying = liveInstances(group.instances).filter(({ id }) => !wanted.has(id));
    const kept = group.mayIgnoreMarks ? staying.map(({ id }) => id) : [];
    const found = await mapLimited(unmarked, MARKS_AT_ONCE, async (id) => {
      const machine = await mark(id, true, kept);
      newlyMarked.push(id);
      return machine !== undefined;
    });
    if (!found.every(Boolean)) return refused("stale", `a Machine of ${group.id} was deleted meanwhile`);
    return group.resize(group.target - victims.length);
  }

  const outcome = await attempt(() => despiteConflicts(write), faultOf);
  // After an unknown outcome the marks stay, for the target may yet drop. The next removal lifts any that are left.
  if (outcome.kind === "refused") await unmark(newlyMarked).catch(() => undefined);
  return outcome;
}
