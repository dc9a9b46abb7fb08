import { MINUTE_MS } from "../model/duration.ts";
import type { GroupStatus, GroupWrite, NodeVerdict } from "../model/plan.ts";
import { DELETION_TAINT, hasTaint } from "../model/taints.ts";
import type { Log } from "../ports/log.ts";
import type { Observer, Pass } from "../ports/observer.ts";
import { describeIntent, priceText } from "./wording/action.ts";
import { explainNode, REMOVAL_CAUSES } from "./wording/node.ts";
import { counted, span } from "./wording/phrases.ts";

type Grow = Extract<GroupWrite, { kind: "grow" }>;

/** How long the other autoscaler has to do the same. It is also how long a wish that has lapsed is remembered. */
const PATIENCE_MS = 3 * MINUTE_MS;

/** Something that Bellows would do. Every pass wishes it anew, since nothing is done about it. */
interface Wish {
  readonly sinceMs: number;
  readonly lastMs: number;
  /** Completes "Bellows would ...". */
  readonly text: string;
  readonly grow?: Grow | undefined;
  overdue: boolean;
}

const isDue = ({ reason }: NodeVerdict): boolean => reason.kind === "removing" || reason.kind === "queued";

/** Logs, once each, what a dry run would do, and whether the cluster's own autoscaler did the same. */
export class DryRunReport implements Observer {
  readonly #log: Log;
  readonly #wishes = new Map<string, Wish>();
  readonly #tally = { would: 0, agrees: 0, differs: 0 };
  #targets = new Map<string, number>();
  /** The nodes of groups that nothing had begun to remove, with the latest opinion on each. */
  #staying = new Map<string, NodeVerdict>();

  constructor(log: Log) {
    this.#log = log;
  }

  get summary(): string {
    const { would, agrees, differs } = this.#tally;
    return `The dry run would have taken ${counted(would, "action")}. What happened agreed ${counted(agrees, "time")} and differed ${counted(differs, "time")}.`;
  }

  happened(): void {}

  passed(pass: Pass): void {
    this.#compareSizes(pass);
    this.#compareNodes(pass);
    for (const action of pass.withheld ?? []) {
      const text = describeIntent(action, pass.plan);
      if (text === undefined) continue;
      const key = "group" in action ? `${action.kind} ${action.group}` : text;
      this.#wish(key, text, pass.nowMs, action.kind === "grow" ? action : undefined);
    }
    for (const [node, verdict] of pass.plan.nodes) {
      if (!isDue(verdict) || !this.#staying.has(node)) continue;
      const why = verdict.reason.kind === "removing" ? REMOVAL_CAUSES[verdict.reason.cause] : "it is unneeded";
      this.#wish(`node ${node}`, `remove ${node} of ${verdict.group} because ${why}`, pass.nowMs);
    }
    this.#reviewWishes(pass.nowMs);
  }

  #wish(key: string, text: string, nowMs: number, grow?: Grow): void {
    const known = this.#wishes.get(key);
    if (known?.grow?.to !== grow?.to || !known) this.#tell("would", `Would ${text}.`);
    this.#wishes.set(key, { sinceMs: nowMs, overdue: false, ...known, lastMs: nowMs, text, grow });
  }

  #reviewWishes(nowMs: number): void {
    for (const [key, wish] of this.#wishes) {
      if (nowMs - wish.lastMs > PATIENCE_MS) this.#wishes.delete(key);
      if (wish.overdue || wish.lastMs - wish.sinceMs < PATIENCE_MS) continue;
      wish.overdue = true;
      this.#tell("differs", `Differs: Bellows would ${wish.text}, and in ${span(nowMs - wish.sinceMs)} nothing has.`);
    }
  }

  #compareSizes({ plan, nowMs }: Pass): void {
    const before = this.#targets;
    this.#targets = new Map(plan.groups.map(({ group }) => [group.id, group.target]));
    for (const status of plan.groups) {
      const from = before.get(status.group.id) ?? Infinity;
      if (status.group.target > from) this.#judgeGrowth(status, from, nowMs);
    }
  }

  #judgeGrowth({ group: { id, target }, price }: GroupStatus, from: number, nowMs: number): void {
    const own = this.#wishes.get(`grow ${id}`);
    const event = `${id} grew from ${from} to ${target}`;
    if (own?.grow?.to === target) {
      this.#tell("agrees", `Agrees: ${event}, seen ${span(nowMs - own.sinceMs)} after Bellows would have grown it.`);
    } else {
      const others = own ? [own] : [...this.#wishes.values()].filter(({ grow }) => grow);
      const texts = others.map(({ text }) => text);
      // Each has had a line of its own.
      if (texts.length > 3) texts.splice(2, Infinity, `grow ${texts.length - 2} more groups`);
      const instead = texts.length > 0 ? `would ${texts.join(", and ")}` : "saw no need";
      const cost = price ? `, at ${priceText(price, target - from)}` : "";
      this.#tell("differs", `Differs: ${event}${cost}; Bellows ${instead}.`);
    }
    this.#wishes.delete(`grow ${id}`);
  }

  #compareNodes({ plan, snapshot, nowMs }: Pass): void {
    const before = this.#staying;
    this.#staying = new Map();
    for (const [name, verdict] of plan.nodes) {
      const tainted = hasTaint(snapshot.cluster.get("nodes", name)?.taints ?? [], DELETION_TAINT);
      if (verdict.group === undefined || verdict.state === "deleting" || tainted) continue;
      // A group is held while something resizes it, which is no opinion on the node.
      const undecided = verdict.reason.kind === "group-held" || verdict.reason.kind === "deferred";
      this.#staying.set(name, (undecided && before.get(name)) || verdict);
    }
    for (const [name, verdict] of before) {
      if (this.#staying.has(name)) continue;
      const { cause } = explainNode(verdict.reason, nowMs);
      const wish = this.#wishes.get(`node ${name}`);
      this.#wishes.delete(`node ${name}`);
      if (wish && isDue(verdict)) {
        this.#tell("agrees", `Agrees: ${name} is going, ${span(nowMs - wish.sinceMs)} after Bellows would have begun.`);
      } else if (verdict.reason.kind === "unneeded" || verdict.reason.kind === "cooling-down") {
        this.#tell("agrees", `Agrees: ${name} is going, though sooner than with Bellows, for which ${cause}.`);
      } else {
        this.#tell("differs", `Differs: ${name} is going; Bellows would keep it, as ${cause}.`);
      }
    }
  }

  #tell(dryRun: "would" | "agrees" | "differs", message: string): void {
    this.#tally[dryRun]++;
    this.#log.info(message, { dryRun });
  }
}
