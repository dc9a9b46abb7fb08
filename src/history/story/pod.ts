import { SECOND_MS } from "../../model/duration.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import { priceText } from "../../report/wording/action.ts";
import { dollars, span } from "../../report/wording/phrases.ts";
import { explainPod } from "../../report/wording/pod.ts";
import { podTopic } from "../../report/wording/topics.ts";
import type { HistoryRecord, Order, RecordedWait, RecordOf } from "../records.ts";
import { Gaps } from "./gaps.ts";
import { Spans } from "./spans.ts";
import { EVICTORS, inOrder, isNamed, type Story, type StoryEntry } from "./story.ts";

const ACTORS = { bellows: "Bellows", other: "Something other than Bellows" };

/** The pods that a record is about, as `namespace/name`. */
export function podsIn(record: HistoryRecord): string[] {
  if (record.kind !== "changed")
    return "pod" in record ? [record.pod.path, ...("replacement" in record ? [record.replacement.path] : [])] : [];
  const pod = record.of === "pods" ? (record.after ?? record.before) : undefined;
  const path = record.of === "waits" ? (record.after ?? record.before)?.pod : pod && podPath(pod);
  return path === undefined ? [] : [path];
}

export const concernsPod = (name: string, record: HistoryRecord): boolean =>
  ["gap", "synced", "ordered"].includes(record.kind) ||
  (record.kind === "changed" && record.of === "setup") ||
  podsIn(record).some((path) => isNamed(path, name));

/** Whether a change of a pod is a step in its story. */
export const isMilestone = (before: Pod | undefined, after: Pod | undefined): boolean =>
  before?.nodeName !== after?.nodeName ||
  before?.phase !== after?.phase ||
  (before?.deletionMs === undefined) !== (after?.deletionMs === undefined);

class PodTeller {
  readonly #path: string;
  readonly #entries: StoryEntry[] = [];
  readonly #waits = new Spans(SECOND_MS);
  readonly #gaps = new Gaps();
  readonly #orders: Order[] = [];
  /** When it came to wait for a node of which group. An order of the same pass was made for it. */
  readonly #awaited = new Set<string>();
  #dryRun = false;
  #placed: RecordOf<"placed"> | undefined;
  #evicted: RecordOf<"evicted"> | undefined;
  #moved: RecordOf<"moved"> | undefined;
  #waitedMs: number | undefined;
  #goneMs: number | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  take(record: HistoryRecord): void {
    const { atMs } = record;
    this.#gaps.take(record);
    switch (record.kind) {
      case "changed":
        if (record.of === "setup") this.#dryRun = record.after?.dryRun ?? false;
        if (record.of === "waits" && record.after) this.#waited(record.after);
        if (record.of === "pods") this.#changed(record.before, record.after, atMs);
        return;
      case "ordered":
        this.#orders.push(record.order);
        return;
      case "placed":
        this.#placed = record;
        return;
      case "evicted":
        this.#evicted = record;
        return this.#tell(atMs, "evicted", `Evicted from ${record.node} ${EVICTORS[record.by]}.`, [record.node]);
      case "replaced":
        if (record.replacement.path !== this.#path) return;
        return this.#tell(
          atMs,
          "replaces",
          `It takes the place of ${this.#other(record.pod.path)}, which was evicted.`,
          [],
          [record.pod.path],
        );
      case "moved": {
        const { pod, replacement, to } = record;
        if (pod.path !== this.#path || replacement.path === this.#path) return;
        this.#moved = record;
        return this.#tell(
          atMs,
          "moved",
          `Its replacement, ${replacement.path}, was bound to ${to}.`,
          [to],
          [replacement.path],
        );
      }
      default:
        return;
    }
  }

  story(nowMs: number): Story {
    const entries = inOrder([...this.#entries, ...this.#purchases(), ...this.#waits.entries(nowMs)]);
    const [evicted, moved, totals] = [this.#evicted, this.#moved, this.#waits.totals(nowMs)];
    const summary = [
      totals && this.#waitedMs !== undefined && `It waited ${span(this.#waitedMs)} for a node.`,
      totals && `Why it waited: ${totals}.`,
      evicted && `It was evicted from ${evicted.node} ${EVICTORS[evicted.by]}.`,
      moved && `${moved.replacement.path} took its place, on ${moved.to}.`,
    ];
    const gaps = this.#gaps.between(entries[0]?.atMs ?? nowMs, this.#goneMs ?? Infinity);
    return {
      kind: "pod",
      name: this.#path,
      goneMs: this.#goneMs,
      summary: summary.filter((line): line is string => Boolean(line)),
      entries: inOrder([...entries, ...gaps]),
    };
  }

  #purchases(): StoryEntry[] {
    return this.#orders
      .filter(({ atMs, group }) => this.#awaited.has(`${atMs} ${group}`))
      .map(({ atMs, by, group, from, to, podCount, price }) => {
        const pods = podCount > 1 ? `it and ${podCount - 1} more` : "it";
        const cause = by === "bellows" ? `for ${pods}` : `while ${pods} waited`;
        const cost = price ? `, at ${priceText(price, to - from)}` : "";
        return { atMs, kind: "ordered", text: `${ACTORS[by]} grew ${group} from ${from} to ${to} ${cause}${cost}.` };
      });
  }

  #other(path: string): string {
    return path === this.#path ? "the pod of the same name" : path;
  }

  #tell(atMs: number, kind: string, text: string, nodes?: readonly string[], pods?: readonly string[]): void {
    this.#entries.push({ atMs, kind, text, nodes, pods });
  }

  #waited({ reason, sinceMs: atMs }: RecordedWait): void {
    if ("group" in reason) this.#awaited.add(`${atMs} ${reason.group}`);
    const isWish = reason.kind === "buying" && this.#dryRun;
    const clause = isWish ? `Bellows would buy a node for it from ${reason.group}` : explainPod(reason, atMs).cause;
    const { id, title } = podTopic(reason);
    this.#waits.begin({ atMs, kind: "waiting", cause: id, clause, title: isWish ? "a node to be bought" : title });
  }

  #changed(before: Pod | undefined, after: Pod | undefined, atMs: number): void {
    const { suffix } = this.#gaps;
    if (!after || after.nodeName !== undefined) this.#waits.end(atMs);
    if (!after) {
      this.#goneMs = atMs;
      return this.#tell(atMs, "gone", `It left the cluster${suffix}`);
    }
    if (!before) return this.#created(after);
    if (after.nodeName !== undefined && before.nodeName === undefined) this.#bound(after, after.nodeName, atMs);
    const isAnotherEnd = this.#evicted?.pod.key === after.key || before.deletionMs !== undefined;
    if (after.phase === "running" && before.phase === "pending") this.#tell(atMs, "started", `It started${suffix}`);
    if (isAnotherEnd) return;
    if (after.deletionMs !== undefined) this.#tell(atMs, "deleted", `It was deleted, with no eviction${suffix}`);
    else if (after.phase === "finished" && before.phase !== "finished")
      this.#tell(atMs, "finished", `It finished${suffix}`);
  }

  #created({ createdMs, nodeName, traits: { owner } }: Pod): void {
    [this.#goneMs, this.#waitedMs, this.#moved] = [undefined, undefined, undefined];
    const by = owner ? ` by ${owner.kind} ${owner.name}` : "";
    const place = nodeName === undefined ? "" : ` It was on ${nodeName} when it was first seen.`;
    // A time of creation is cut to the second, which would put it before the end of a pod of the same name.
    const atMs = Math.max(createdMs, this.#entries.findLast(({ kind }) => kind === "gone")?.atMs ?? 0);
    this.#tell(atMs, "created", `Created${by}.${place}`, nodeName === undefined ? [] : [nodeName]);
  }

  #bound({ key, createdMs }: Pod, node: string, atMs: number): void {
    if (this.#gaps.isCatchingUp) return this.#tell(atMs, "bound", `Bound to ${node}${this.#gaps.suffix}`, [node]);
    this.#waitedMs = atMs - createdMs;
    const { group, pricePerHour } = this.#placed ?? {};
    const price = group && pricePerHour !== undefined ? `, of ${group} at ${dollars(pricePerHour)} an hour` : "";
    const bought = this.#placed?.pod.key === key ? ` That is the new node that it waited for${price}.` : "";
    this.#tell(atMs, "bound", `Bound to ${node} after ${span(this.#waitedMs)}.${bought}`, [node]);
  }
}

/** `records` are those that concern it. Of pods of one name in several namespaces, the one seen last is told. */
export function podStory(name: string, records: readonly HistoryRecord[], nowMs: number): Story | undefined {
  const paths = records.flatMap(podsIn).filter((path) => isNamed(path, name));
  const path = paths.at(-1);
  if (path === undefined) return undefined;
  const teller = new PodTeller(path);
  for (const record of records) if (concernsPod(path, record)) teller.take(record);
  const story = teller.story(nowMs);
  const others = [...new Set(paths)].filter((other) => other !== path);
  return others.length > 0
    ? { ...story, summary: [...story.summary, `The name also fits ${others.join(", ")}.`] }
    : story;
}
