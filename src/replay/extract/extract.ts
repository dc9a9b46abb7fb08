/** From a history to what a replay needs of it, in one pass. */
import type { RecordedGroup as GroupFact, HistoryRecord } from "../../history/records.ts";
import type { RecordedState } from "../../history/state.ts";
import type { ClaimSpec } from "../../model/devices.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { InputError } from "../../model/errors.ts";
import type { Pod } from "../../model/pod.ts";
import { hasOurDeletionCost } from "../../model/steering.ts";
import { inZone, zoneOf } from "../../planner/state/prediction/zones.ts";
import { counted, span } from "../../report/wording/phrases.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import {
  ASSUMED_BOOT,
  type Boot,
  lengthOf,
  medianOf,
  type RecordedGroup,
  type Recording,
  type Stretch,
  totalLengthOf,
} from "../recording.ts";
import type { MachineLife } from "./machines.ts";
import { PodTimer } from "./pod-times.ts";
import { StretchBuilder } from "./stretch.ts";

/** A restart or a change of leader takes less. What changed in such a gap is taken to have changed at its end. */
const LONGEST_BRIDGED_MS = 5 * MINUTE_MS;
const LEAST_TELLING_MS = 23 * HOUR_MS;
const ASSUMED_SHUTDOWN_MS = 30 * SECOND_MS;

/** Takes the records of a history in their order. `state` shows each when it is told. */
export class Extraction {
  readonly #state: RecordedState;
  readonly #timer = new PodTimer();
  readonly #stretches: Stretch[] = [];
  readonly #machines: (readonly MachineLife[])[] = [];
  /** The last good reading of every group that ever was. */
  readonly #groups = new Map<string, GroupFact>();
  readonly #claimTemplates = new Map<string, ClaimSpec>();
  #builder: StretchBuilder | undefined;
  #flagsChanged = false;
  #sawDeletionCosts = false;
  #lostPods = 0;

  constructor(state: RecordedState) {
    this.#state = state;
  }

  take(record: HistoryRecord): void {
    if (record.kind === "gap") {
      this.#timer.interrupt();
      if (record.atMs - record.sinceMs > LONGEST_BRIDGED_MS) this.#endStretch(record.sinceMs);
    }
    if (record.kind === "synced") this.#builder ??= new StretchBuilder(this.#state, this.#timer, record.atMs);
    if (record.kind === "evicted" && record.by === "node-lost") this.#lostPods++;
    if (record.kind === "changed" && record.after) {
      if (record.of === "pods") this.#learnFrom(record.after);
      if (record.of === "groups" && record.after.error === undefined) this.#groups.set(record.after.id, record.after);
      if (record.of === "setup" && record.before)
        this.#flagsChanged ||= JSON.stringify(record.before.settings) !== JSON.stringify(record.after.settings);
    }
    this.#builder?.take(record);
  }

  /** Throws an `InputError` when there is nothing to replay. */
  finish(endMs: number): Recording {
    this.#endStretch(endMs);
    const { setup } = this.#state;
    if (!setup || this.#stretches.length === 0) throw new InputError("the history has no records of that time");
    if (this.#groups.size === 0) throw new InputError("the history has no node group that could be read");
    const machines = this.#machines.flat();
    const boots = new Map<string, Boot[]>();
    for (const { group, boot } of machines) if (boot) getOrCreate(boots, group, () => []).push(boot);
    const shutdownMs = medianOf(machines.flatMap((machine) => machine.shutdownMs ?? [])) ?? ASSUMED_SHUTDOWN_MS;
    const { flags, scanIntervalMs, controlPlane, cloud, dryRun, machineTypes = [] } = setup;
    return {
      flags,
      policy: setup.settings.policy,
      scanIntervalMs,
      controlPlane,
      cloud,
      dryRun,
      machineTypes,
      sawDeletionCosts: this.#sawDeletionCosts,
      stretches: this.#stretches,
      groups: Array.from(this.#groups.values(), (group) => groupOf(group, machines)),
      timings: { boots, shutdownMs, ...this.#timer.finish() },
      claimTemplates: this.#claimTemplates,
      notes: [...this.#notes(boots.size > 0)],
    };
  }

  *#notes(sawBoots: boolean): Generator<string> {
    const stretches = this.#stretches;
    const gapsMs = (stretches.at(-1)?.endMs ?? 0) - (stretches[0]?.startMs ?? 0) - totalLengthOf(stretches);
    if (stretches.length > 1) {
      const gaps = `${counted(stretches.length - 1, "gap")} of ${span(gapsMs)} in all`;
      yield `The history has ${gaps}, which neither bill counts. After each, the replay starts from the real cluster.`;
    }
    if (totalLengthOf(stretches) < LEAST_TELLING_MS)
      yield "This is less than a day, so it may be a poor guide to a month.";
    if (!sawBoots)
      yield `No machine was launched and used in this time, so a boot is taken to last ${span(ASSUMED_BOOT.bootMs)}.`;
    if (this.#flagsChanged) yield "The recorded settings changed in this time. The replay starts from the last ones.";
    if (this.#lostPods > 0)
      yield `${counted(this.#lostPods, "pod")} went down with a node. In the replay no node fails or is taken back.`;
  }

  #endStretch(endMs: number): void {
    const ended = this.#builder?.finish(endMs);
    this.#builder = undefined;
    if (!ended || lengthOf(ended.stretch) <= 0) return;
    this.#stretches.push(ended.stretch);
    this.#machines.push(ended.machines);
  }

  #learnFrom(pod: Pod): void {
    const { devices, shape } = pod;
    this.#sawDeletionCosts ||= hasOurDeletionCost(pod);
    for (const { claim, template } of devices) {
      const spec = template && this.#state.get("resourceclaims", `${shape.namespace}/${claim}`)?.spec;
      if (spec) this.#claimTemplates.set(template, spec);
    }
  }
}

function groupOf({ nextNode, price, ...reading }: GroupFact, machines: readonly MachineLife[]): RecordedGroup {
  const seen = machines.flatMap(({ group, node }) => (group === reading.id && node && zoneOf(node)) || []);
  const zones = reading.zones ?? [...new Set(seen)];
  const variants = nextNode && zones.length > 1 ? zones.map((zone) => inZone(nextNode, zone)) : [nextNode ?? []].flat();
  const settled = { instances: [], target: 0, shortfallFailure: undefined, removalHold: undefined };
  return { reading: { ...reading, ...settled }, variants, price };
}
