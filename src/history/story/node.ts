import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import type { NodeReason } from "../../model/reasons.ts";
import { describeMove } from "../../report/wording/move.ts";
import { COOLDOWNS, explainNode, REMOVAL_CAUSES } from "../../report/wording/node.ts";
import { counted, percent, span } from "../../report/wording/phrases.ts";
import { awaitsSurplusDrain, WHY_SURPLUS } from "../../report/wording/surplus.ts";
import { nodeTopic } from "../../report/wording/topics.ts";
import { causeOf } from "../pass-facts.ts";
import type { HistoryRecord, NodeSummary, RecordedVerdict, RecordOf } from "../records.ts";
import { Gaps } from "./gaps.ts";
import {
  beginningOf,
  costOf,
  evictionEntries,
  type Life,
  likelyOrderOf,
  outcomeOf,
  placedEntry,
  removalOf,
} from "./node-life.ts";
import { Spans } from "./spans.ts";
import { inOrder, type Story, type StoryEntry } from "./story.ts";

const SHORTEST_HOLD_MS = 5 * SECOND_MS;

export function concernsNode(name: string, record: HistoryRecord): boolean {
  switch (record.kind) {
    case "changed":
      return record.of === "setup" || (record.of === "verdicts" && (record.after ?? record.before)?.key === name);
    case "moved":
      return record.from === name;
    case "move-started":
      return record.move.nodes.includes(name);
    default:
      return "node" in record ? record.node === name : ["ordered", "gap", "synced"].includes(record.kind);
  }
}

/** The commonest reasons last for long, while a load or a countdown in their usual words is true only at first. */
function clauseOf(reason: NodeReason, atMs: number): string {
  const isPlain = !reason.due && !reason.unready;
  if (isPlain && reason.kind === "unneeded") return "it is unneeded";
  if (isPlain && reason.kind === "cooling-down")
    return `it is unneeded, but removals pause after ${COOLDOWNS[reason.after]}`;
  if (isPlain && awaitsSurplusDrain(reason)) return "it waits to be drained as a surplus node";
  if (isPlain && reason.kind === "utilized")
    return `its pods request more than the threshold of ${percent(reason.threshold)}`;
  return explainNode(reason, atMs).cause;
}

class NodeTeller {
  readonly #entries: StoryEntry[] = [];
  readonly #lives: Life[] = [];
  readonly #holds = new Spans(SHORTEST_HOLD_MS);
  readonly #surplus = new Spans(0);
  readonly #gaps = new Gaps();
  #dryRun = false;

  take(record: HistoryRecord): void {
    const { atMs } = record;
    this.#gaps.take(record);
    switch (record.kind) {
      case "changed":
        if (record.of === "setup") this.#dryRun = record.after?.dryRun ?? false;
        if (record.of !== "verdicts") return;
        this.#steered(atMs, record.after);
        return record.after ? this.#judged(record.after) : this.#went(atMs, undefined);
      case "joined":
        this.#lifeOf(record).order = record.order;
        return;
      case "move-started":
        this.#lifeOf({}).move = record.move;
        return this.#tell(atMs, "move-started", `${describeMove(record.move)}.`, record.move.nodes);
      case "drain-started":
        return this.#drainStarted(record);
      case "drain-stopped":
        return this.#drainStopped(record);
      case "removed":
        this.#lifeOf(record).removed = record;
        return this.#holds.end(atMs);
      case "gone":
        this.#lifeOf(record);
        return this.#went(atMs, record.interruption);
      default:
        return;
    }
  }

  story(name: string, records: readonly HistoryRecord[], nowMs: number): Story | undefined {
    const last = this.#lives.at(-1);
    if (!last) return undefined;
    const of = <Kind extends HistoryRecord["kind"]>(kind: Kind): RecordOf<Kind>[] =>
      records.filter((record): record is RecordOf<Kind> => record.kind === kind);
    const orders = of("ordered").map(({ order }) => order);
    const entries = this.#lives.flatMap((life, index) => {
      const [fromMs, toMs] = [this.#lives[index - 1]?.goneMs ?? -Infinity, life.goneMs ?? Infinity];
      life.order ??= likelyOrderOf(life, orders);
      const placed = of("placed").filter(({ atMs }) => atMs > fromMs && atMs <= toMs);
      // The scheduler may see that a node is ready before the next pass does.
      life.readyMs &&= Math.min(life.readyMs, placed[0]?.atMs ?? Infinity);
      return [
        ...beginningOf(life),
        ...placedEntry(placed),
        ...removalOf(life),
        ...this.#gaps.between(life.facts.createdMs ?? fromMs, toMs),
      ];
    });
    const [totals, untold] = [this.#holds.totals(nowMs), this.#holds.untold + this.#surplus.untold];
    const surplusMs = this.#surplus.lengthMs(nowMs);
    const summary = [
      outcomeOf(last),
      costOf(last, nowMs),
      totals && `Why it stayed: ${totals}.`,
      surplusMs >= SECOND_MS && `It was surplus for ${span(surplusMs)}: ${WHY_SURPLUS}.`,
      untold > 0 && `The list leaves out ${counted(untold, "shorter reason")}.`,
      this.#dryRun && "This was recorded in a dry run: the reasons are Bellows's, and the actions are not.",
    ];
    const spans = [...this.#holds.entries(nowMs), ...this.#surplus.entries(nowMs)];
    const evictions = evictionEntries(of("evicted"), of("moved"));
    return {
      kind: "node",
      name,
      goneMs: last.goneMs,
      summary: summary.filter((line): line is string => Boolean(line)),
      entries: inOrder([...entries, ...this.#entries, ...spans, ...evictions]),
    };
  }

  #tell(atMs: number, kind: string, text: string, nodes?: readonly string[]): void {
    this.#entries.push({ atMs, kind, text, nodes });
  }

  /** A removal is often told only after the Node has gone, so only a later creation starts a new life. */
  #lifeOf({ group, createdMs, pricePerHour }: Partial<NodeSummary>): Life {
    let life = this.#lives.at(-1);
    const isReborn = createdMs !== undefined && createdMs > (life?.facts.createdMs ?? Infinity);
    if (!life || isReborn) {
      life = { facts: {} };
      this.#lives.push(life);
    }
    const { facts } = life;
    life.facts = {
      group: group ?? facts.group,
      createdMs: createdMs ?? facts.createdMs,
      pricePerHour: pricePerHour ?? facts.pricePerHour,
    };
    return life;
  }

  #steered(atMs: number, verdict: RecordedVerdict | undefined): void {
    if (!verdict?.surplus) return this.#surplus.end(atMs);
    this.#surplus.begin({ atMs, kind: "surplus", cause: "", title: "", clause: "it is surplus, so new pods avoid it" });
  }

  #judged(verdict: RecordedVerdict): void {
    const { reason, state, sinceMs: atMs } = verdict;
    const life = this.#lifeOf(verdict);
    life.readyMs ??= verdict.readyMs;
    const isGoing = life.drain !== undefined || life.removed !== undefined || state === "deleting";
    const isWish = reason.kind === "removing" && this.#dryRun;
    if (isGoing || state === "starting" || (reason.kind === "removing" && !isWish)) return this.#holds.end(atMs);
    if (reason.kind === "deferred") return;
    const clause = isWish ? `Bellows would remove it, because ${REMOVAL_CAUSES[reason.cause]}` : clauseOf(reason, atMs);
    life.lastOpinion = isWish ? clause : `Bellows would have kept it: ${clause}`;
    this.#holds.begin({
      atMs,
      kind: state === "unready" ? "unready" : "held",
      cause: `${state} ${causeOf(reason)}`,
      clause,
      title: isWish ? "due to go" : nodeTopic(reason).title,
      pods: "pod" in reason ? [reason.pod] : undefined,
    });
  }

  #drainStarted(record: RecordOf<"drain-started">): void {
    const { atMs, cause } = record;
    const life = this.#lifeOf({});
    const opinion = this.#dryRun && life.lastOpinion ? ` ${life.lastOpinion}.` : "";
    const text = cause
      ? `Bellows began to remove it, because ${REMOVAL_CAUSES[cause]}.`
      : `Something other than Bellows began to drain it.${opinion}`;
    if (life.drain?.by !== record.by) this.#tell(atMs, "drain-started", text);
    life.drain = record;
    this.#holds.end(atMs);
  }

  /** A move and its drain each give a cause, and either may be the telling one. */
  #drainStopped({ atMs, why }: RecordOf<"drain-stopped">): void {
    const [life, last, cause] = [this.#lifeOf({}), this.#entries.at(-1), why?.replace(/\.$/, "")];
    if (life.drain || life.move)
      this.#tell(atMs, "drain-stopped", cause ? `Its removal was called off: ${cause}.` : "Its drain was called off.");
    else if (cause && last?.kind === "drain-stopped" && atMs - last.atMs < MINUTE_MS && !last.text.includes(cause))
      this.#entries.splice(-1, 1, { ...last, text: `${last.text.slice(0, -1)}; ${cause}.` });
    [life.drain, life.move] = [undefined, undefined];
  }

  #went(atMs: number, interruption: string | undefined): void {
    const life = this.#lifeOf({});
    if (life.goneMs !== undefined) return;
    life.goneMs = atMs;
    this.#holds.end(atMs);
    this.#tell(atMs, "gone", `It left the cluster${interruption ? ` after ${interruption}` : ""}${this.#gaps.suffix}`);
  }
}

/** `records` are those that concern it. Undefined when they do not show the node. */
export function nodeStory(name: string, records: readonly HistoryRecord[], nowMs: number): Story | undefined {
  const teller = new NodeTeller();
  for (const record of records) teller.take(record);
  return teller.story(name, records, nowMs);
}
