import type { Archive } from "../../history/archive.ts";
import { messageOf } from "../../model/errors.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Log, LogFields } from "../../ports/log.ts";
import type { Activity, Observer, Pass } from "../../ports/observer.ts";
import type { Fault } from "../findings.ts";
import { describeStall, StallTracker } from "../stall.ts";
import { STALL_REASON, StandingFaults } from "../standing-faults.ts";
import { podsBoughtFor } from "../wording/action.ts";
import { type Decision, Decisions, decisionOf } from "./decisions.ts";
import { History, KEPT_MS, type Sample } from "./history.ts";
import { type Present, presentOf, type Subject } from "./present.ts";
import { type Trouble, troublesOf } from "./troubles.ts";
import { UnreadyNodes } from "./unready.ts";
import { type ClusterView, clusterView, sampleOf } from "./view.ts";

/** A stall is shown sooner than other faults, and each unready node under its own cause. */
const SHOWN_OTHERWISE = new Set([STALL_REASON, "NodesUnready"]);

export interface BoardState {
  readonly subtitle: string;
  readonly nowMs: number;
  /** How far back the charts reach. */
  readonly oldestMs: number;
  readonly faults: readonly string[];
  readonly troubles: readonly Trouble[];
  /** Absent until the first pass, as on a standby. */
  readonly cluster: ClusterView | undefined;
  /** The last day. */
  readonly history: readonly Sample[];
  /** The latest of this process. */
  readonly decisions: readonly Decision[];
}

/** What the dashboard knows. A pass costs it little; all else is worked out when someone looks. */
export class Board implements Observer {
  readonly history = new History();
  readonly decisions = new Decisions();
  readonly archive: Archive | undefined;
  readonly #clock: Clock;
  readonly #subtitle: string;
  readonly #stalls = new StallTracker();
  readonly #faults: StandingFaults;
  readonly #unready = new UnreadyNodes();
  #pass: Pass | undefined;
  #revision = 0;
  #hasRecalled = false;
  #recallFault: Pick<Fault, "reason" | "message"> | undefined;

  constructor(clock: Clock, subtitle: string, archive?: Archive) {
    this.#clock = clock;
    this.#subtitle = subtitle;
    this.#faults = new StandingFaults(clock);
    this.archive = archive;
  }

  /** Differs whenever `state` may. */
  get revision(): number {
    return this.#revision;
  }

  get pass(): Pass | undefined {
    return this.#pass;
  }

  get nowMs(): number {
    return this.#clock.now();
  }

  /** It must hear of a pass or an activity after the log of decisions has. */
  passed(pass: Pass): void {
    this.#pass = pass;
    for (const observer of [this.#stalls, this.#faults, this.#unready]) observer.passed(pass);
    this.history.add(sampleOf(pass));
    for (const action of pass.plan.actions) {
      if (action.kind !== "grow" || action.why !== "pods") continue;
      const pods = podsBoughtFor(pass.plan, action.group);
      this.decisions.attach(({ kind, group }) => kind === "grow" && group === action.group, pods);
    }
    this.#revision++;
  }

  happened(activity: Activity): void {
    this.#stalls.happened(activity);
    this.#faults.happened(activity);
    if (activity.kind === "drain-started")
      this.decisions.attach(({ kind, nodes }) => kind === "drain" && nodes.includes(activity.node), activity.pods);
    if (activity.kind === "stalled") this.#revision++;
  }

  note(kind: string, text: string, fields?: LogFields): void {
    this.decisions.add(decisionOf(++this.#revision, this.nowMs, kind, text, fields));
  }

  /** A log whose lines, debugging aside, are also the page's decisions. */
  tap(log: Log): Log {
    const tapped =
      (level: "info" | "warn" | "error") =>
      (message: string, fields?: LogFields): void => {
        this.note(level === "info" ? String(fields?.action ?? level) : level, message, fields);
        log[level](message, fields);
      };
    return { debug: log.debug.bind(log), info: tapped("info"), warn: tapped("warn"), error: tapped("error") };
  }

  presentOf(subject: Subject): Present | undefined {
    return this.#pass && presentOf(subject, this.#pass, this.#unready);
  }

  state(): BoardState {
    const { pass, nowMs } = this;
    if (pass && !this.#hasRecalled) void this.#recall();
    // The log waits to see whether a stall lasts. Someone who is looking wants to know at once.
    const stall = this.#stalls.current;
    const faults = [
      ...(stall ? [{ reason: STALL_REASON, message: describeStall(stall) }] : []),
      ...this.#faults.current().filter(({ reason }) => !SHOWN_OTHERWISE.has(reason)),
      ...(this.#recallFault ? [this.#recallFault] : []),
    ];
    const cluster = pass && clusterView(pass, this.#unready);
    return {
      subtitle: this.#subtitle,
      nowMs,
      oldestMs: this.history.oldestMs ?? nowMs,
      faults: faults.map(({ message }) => message),
      troubles: troublesOf(faults, pass?.plan, cluster),
      cluster,
      history: this.history.samples,
      decisions: this.decisions.latest,
    };
  }

  /** Reads what earlier leaders recorded. That waits for the first look as the leader, when it is complete and wanted. */
  async #recall(): Promise<void> {
    this.#hasRecalled = true;
    try {
      const recorded = (await this.archive?.samples(this.nowMs - KEPT_MS)) ?? [];
      if (recorded.length === 0) return;
      this.history.prepend(recorded);
    } catch (error) {
      const message = `The charts do not reach back before this process: ${messageOf(error)}`;
      this.#recallFault = { reason: "HistoryUnreadable", message };
    }
    this.#revision++;
  }
}
