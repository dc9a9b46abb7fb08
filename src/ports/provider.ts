import type { CloudTraits, Group, MachineType, Outcome } from "../model/group.ts";
import type { ExpansionOption } from "../model/plan.ts";

export interface Resize {
  readonly from: number;
  readonly to: number;
}

/**
 * A cloud's node groups. Writes never throw: they name their outcome.
 * The controller has at most one write to a group in flight, and observes after each.
 */
export interface Provider {
  readonly traits: CloudTraits;

  /**
   * Reads every group. One that cannot be read comes back with `error`; if none can be listed, it throws.
   * It is called once a scan interval, and keeps to any `Retry-After` by itself.
   */
  observe(signal: AbortSignal): Promise<readonly Group[]>;

  /** Raises the target, and refuses as `stale` unless a fresh reading shows `from`. It does not wait for machines. */
  grow(group: string, size: Resize, signal: AbortSignal): Promise<Outcome>;

  /**
   * Takes back part of the shortfall. It refuses as `stale` unless a fresh reading shows `from`, at most `to`
   * machines and no launch in flight: the cloud must never get to pick a victim.
   */
  trim(group: string, size: Resize, signal: AbortSignal): Promise<Outcome>;

  /** Removes machines by `Instance.id` and lowers the target by as many. Those gone or going are skipped. */
  remove(group: string, instanceIds: readonly string[], signal: AbortSignal): Promise<Outcome>;

  /** Called on the leader alone. A provider that watches begins now, while the cluster is listed. It never throws. */
  prepare?(signal: AbortSignal): void;

  /** For providers that watch: calls `listener` when `observe` would answer differently. */
  onChange?(listener: () => void): void;

  readonly factory?: GroupFactory | undefined;

  close?(): void;
}

/** The optional ability to create groups. */
export interface GroupFactory {
  /** The machine types that a copy of the group `model` could have, each with the node that it would give. */
  machineTypes(model: string, signal: AbortSignal): Promise<readonly MachineType[]>;

  /** Creates an empty, marked copy of `model`. Its name follows from the arguments, so a repeat makes no second. */
  create(model: string, machineType: string, signal: AbortSignal): Promise<Outcome>;

  /** Refuses unless a fresh reading shows the group marked and empty. */
  delete(group: string, signal: AbortSignal): Promise<Outcome>;
}

/** An expander that runs outside Bellows. */
export interface RemoteExpander {
  /** The ids of the groups to keep. A failed call keeps all. */
  bestOptions(options: readonly ExpansionOption[], signal: AbortSignal): Promise<readonly string[]>;
  close(): void;
}
