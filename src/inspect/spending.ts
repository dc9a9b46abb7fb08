/** The bill over a history. Each node's price is divided anew whenever its pods change. */
import { type HistoryReader, nothingRecorded } from "../history/reader.ts";
import type { FactChange } from "../history/records.ts";
import type { RecordedState } from "../history/state.ts";
import { mapValues } from "../model/devices.ts";
import { HOUR_MS } from "../model/duration.ts";
import { InputError } from "../model/errors.ts";
import type { Pod } from "../model/pod.ts";
import { type Bill, billOf, dearestFirst, type PayerOf } from "../report/cost/bill.ts";
import { type ClaimedGpus, claimedGpusIn } from "../report/cost/claimed-gpus.ts";
import { percent } from "../report/wording/phrases.ts";
import { getOrCreate } from "../scheduling/memo.ts";
import type { Period } from "./cost.ts";
import type { Progress } from "./situation.ts";

/** The facts that a bill depends on. */
export const BILLED_KINDS = [
  "groups",
  "verdicts",
  "nodes",
  "pods",
  "namespaces",
  "resourceslices",
  "resourceclaims",
] as const;

/** Stands for the machines that have no node. No node has this name. */
const UPCOMING = "";

/** Most changes to a pod are to its status. */
const isBilledAlike = (a: Pod, b: Pod): boolean =>
  a.nodeName === b.nodeName &&
  a.shape === b.shape &&
  a.labels === b.labels &&
  a.traits === b.traits &&
  (a.phase === "finished") === (b.phase === "finished");

function upcomingPerHourIn(state: RecordedState): number {
  const lacking = new Map(Array.from(state.all("groups"), ([id, { target }]) => [id, target]));
  for (const { group = "", state: phase } of state.all("verdicts").values())
    if (phase !== "deleting") lacking.set(group, (lacking.get(group) ?? 0) - 1);
  const priceOf = (id: string): number => state.get("groups", id)?.price?.perHour ?? 0;
  return [...lacking].reduce((sum, [id, count]) => sum + Math.max(0, count) * priceOf(id), 0);
}

/** Sums bills over time. Its clock counts recorded hours, and so stands still in a gap. */
class Accounts {
  hours = 0;
  readonly #state: RecordedState;
  readonly #payerOf: PayerOf;
  readonly #running = new Map<string, { readonly bill: Bill; readonly sinceHours: number }>();
  /** The nodes whose running bill is out of date. */
  readonly #changed = new Set<string>();
  /** Each amount is summed over the hours. */
  readonly #charges = new Map<string, { name: string; perHour: number; pods: number }>();
  readonly #sums = { idlePerHour: 0, upcomingPerHour: 0, totalPerHour: 0 };
  #gpus: ReadonlyMap<string, ClaimedGpus> | undefined;

  constructor(state: RecordedState, payerOf: PayerOf) {
    this.#state = state;
    this.#payerOf = payerOf;
  }

  take(change: FactChange): void {
    for (const name of this.#nodesChangedBy(change)) if (name !== undefined) this.#changed.add(name);
    if (change.of === "resourceclaims" || change.of === "resourceslices") this.#gpus = undefined;
  }

  /** Starts the new bills of the nodes that have changed. */
  renew(): void {
    const state = this.#state;
    for (const name of this.#changed) {
      this.#close(name);
      const verdict = state.get("verdicts", name);
      if (!verdict && name !== UPCOMING) continue;
      const prices = {
        nodes: new Map(verdict && [[name, verdict]]),
        bill: { current: verdict ? 0 : upcomingPerHourIn(state) },
      };
      const bill = billOf(state.cluster, prices, this.#payerOf, (this.#gpus ??= claimedGpusIn(state.cluster)));
      this.#running.set(name, { bill, sinceHours: this.hours });
    }
    this.#changed.clear();
  }

  /** The mean over the recorded hours. */
  finish(): Bill {
    for (const name of this.#running.keys()) this.#close(name);
    const mean = (sum: number): number => sum / this.hours;
    const charges = Array.from(this.#charges.values(), ({ name, perHour, pods }) => ({
      name,
      perHour: mean(perHour),
      pods: mean(pods),
    }));
    return { charges: charges.sort(dearestFirst), ...(mapValues(this.#sums, mean) as Omit<Bill, "charges">) };
  }

  #nodesChangedBy({ of, before, after }: FactChange): Iterable<string | undefined> {
    const { cluster } = this.#state;
    if (of === "pods")
      return before && after && isBilledAlike(before, after) ? [] : [before?.nodeName, after?.nodeName];
    if (of === "resourceslices") return [before?.nodeName, after?.nodeName];
    if (of === "resourceclaims")
      return [...(before?.users ?? []), ...(after?.users ?? [])].map((key) => cluster.get("pods", key)?.nodeName);
    if (of === "namespaces") return before && after ? cluster.all("nodes").keys() : [];
    if (of === "nodes" || of === "verdicts") return [(before ?? after)?.key, of === "verdicts" ? UPCOMING : undefined];
    return of === "groups" ? [UPCOMING] : [];
  }

  #close(node: string): void {
    const running = this.#running.get(node);
    this.#running.delete(node);
    const hours = this.hours - (running?.sinceHours ?? this.hours);
    if (!running || hours === 0) return;
    for (const { name, perHour, pods } of running.bill.charges) {
      const sum = getOrCreate(this.#charges, name, () => ({ name, perHour: 0, pods: 0 }));
      sum.perHour += perHour * hours;
      sum.pods += pods * hours;
    }
    for (const field of ["idlePerHour", "upcomingPerHour", "totalPerHour"] as const)
      this.#sums[field] += running.bill[field] * hours;
  }
}

const timeText = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, "Z");

/** `reader` needs only the `BILLED_KINDS`. */
export async function spendingIn(
  reader: HistoryReader,
  payerOf: PayerOf,
  progress: Progress,
): Promise<{ bill: Bill; period: Period }> {
  const accounts = new Accounts(reader.state, payerOf);
  let startMs: number | undefined;
  /** Undefined before the first whole state, and in a gap. */
  let countedMs: number | undefined;
  const countUntil = (atMs: number): void => {
    if (countedMs === undefined || atMs <= countedMs) return;
    accounts.hours += (atMs - countedMs) / HOUR_MS;
    countedMs = atMs;
    progress(() => `Reading the history: ${percent(reader.progress)}, at ${timeText(atMs)}`);
  };
  for await (const record of reader) {
    countUntil(record.kind === "gap" ? record.sinceMs : record.atMs);
    if (record.kind === "gap") countedMs = undefined;
    if (record.kind === "changed") accounts.take(record);
    if (record.kind === "synced") [startMs, countedMs] = [startMs ?? record.atMs, record.atMs];
    if (countedMs !== undefined) accounts.renew();
  }
  countUntil(reader.atMs);
  if (startMs === undefined || accounts.hours === 0) throw new InputError(nothingRecorded(reader));
  return {
    bill: accounts.finish(),
    period: { from: timeText(startMs), to: timeText(reader.atMs), hours: accounts.hours },
  };
}
