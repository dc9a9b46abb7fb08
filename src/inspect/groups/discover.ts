/** Finds the best that is known of the groups, the settings and the timers. */
import { MINUTE_MS } from "../../model/duration.ts";
import { InputError } from "../../model/errors.ts";
import type { CloudTraits, Group } from "../../model/group.ts";
import { labelOf } from "../../model/labels.ts";
import type { Snapshot } from "../../model/plan.ts";
import { decodeState, describeDropped, STATE_KEY } from "../../model/stored/format.ts";
import { EMPTY_STORED_STATE, type StoredState } from "../../model/stored-state.ts";
import { ALIVE_ANNOTATION, decodeSetup, SETUP_KEY, type Setup } from "../../report/status/setup.ts";
import { someOf, span } from "../../report/wording/phrases.ts";
import type { Origin, Sighting } from "../situation.ts";
import { groupsFromStatus } from "./autoscaler-status.ts";
import { inferGroups } from "./inferred.ts";

/** A leader renews its mark every minute. The rest is for a change of leader, and for clocks that differ. */
const LONGEST_SILENCE_MS = 5 * MINUTE_MS;
const NO_CLOUD: CloudTraits = { name: "unknown", balancingIgnoredLabels: [] };

export type GroupReading = Omit<Snapshot, "cluster">;

/** What a running Bellows has left in the status ConfigMap. */
export interface Published {
  readonly setup: Setup | undefined;
  readonly stored: StoredState;
  readonly notes: readonly string[];
}

export function publishedIn({ status, cluster, nowMs }: Sighting): Published {
  const aliveMs = Date.parse(labelOf(status?.annotations ?? {}, ALIVE_ANNOTATION) ?? "");
  if (!(nowMs - aliveMs < LONGEST_SILENCE_MS)) {
    const stale = `Bellows last reported ${span(nowMs - aliveMs)} ago, so its settings and timers are not used.`;
    return { setup: undefined, stored: EMPTY_STORED_STATE, notes: Number.isNaN(aliveMs) ? [] : [stale] };
  }
  const notes: string[] = [];
  const decoded = <Value>(key: string, decode: (text: string) => Value): Value | undefined => {
    const text = labelOf(status?.data ?? {}, key);
    try {
      return text === undefined ? undefined : decode(text);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      notes.push(`The ${error.message}.`);
      return undefined;
    }
  };
  const setup = decoded(SETUP_KEY, (text) => decodeSetup(text, cluster));
  const { stored = EMPTY_STORED_STATE, dropped = [] } = decoded(STATE_KEY, decodeState) ?? {};
  if (dropped.length > 0) notes.push(describeDropped(dropped, "the status ConfigMap"));
  return { setup, stored, notes };
}

/** Without a word from the cloud: from Bellows, else from Cluster Autoscaler, else from the nodes' labels. */
export async function discoverGroups(
  { cluster, status }: Sighting,
  setup: Setup | undefined,
): Promise<{ reading: GroupReading; source: Origin["groups"]; notes: readonly string[] }> {
  if (setup) {
    const { cloud, groups, machineTypes } = setup;
    return { reading: { cloud, groups, machineTypes }, source: "bellows", notes: [] };
  }
  const nodes = [...cluster.all("nodes").values()];
  const text = labelOf(status?.data ?? {}, "status");
  const listed = text === undefined ? undefined : await groupsFromStatus(text, nodes);
  const reading = { cloud: NO_CLOUD, groups: listed?.groups ?? inferGroups(nodes) };
  return { reading, source: listed?.groups ? "cluster-autoscaler" : "labels", notes: listed?.notes ?? [] };
}

/** Applies `--nodes=MIN:MAX:GROUP` to groups that are known already. */
export function withBounds(groups: readonly Group[], specs: readonly string[]): Group[] {
  const bounded = new Map(groups.map((group) => [group.id, group]));
  for (const spec of specs) {
    const [, min, max, id = ""] = /^(\d+):(\d+):(.+)$/.exec(spec.trim()) ?? [];
    if (!(Number(min) <= Number(max)))
      throw new InputError(`--nodes: "${spec}" is not MIN:MAX:GROUP with MIN up to MAX`);
    const group = bounded.get(id);
    if (!group) throw new InputError(`--nodes: there is no group ${id}; there are ${someOf([...bounded.keys()])}`);
    bounded.set(id, { ...group, min: Number(min), max: Number(max) });
  }
  return [...bounded.values()];
}
