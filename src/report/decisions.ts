import { HOUR_MS } from "../model/duration.ts";
import type { Action, Plan } from "../model/plan.ts";
import { podPath } from "../model/pod.ts";
import type { Clock } from "../ports/clock.ts";
import type { Log } from "../ports/log.ts";
import type { Activity, Observer, Pass } from "../ports/observer.ts";
import { isUnneeded, keptNodesIn, stuckPodsIn } from "./findings.ts";
import { movesBegun } from "./moves.ts";
import { Recent } from "./recent.ts";
import { describeStall, StallTracker } from "./stall.ts";
import { STALL_REASON, StandingFaults } from "./standing-faults.ts";
import { describeSetback, describeWrite, isFailure, podsText } from "./wording/action.ts";
import { describeMove } from "./wording/move.ts";
import { explainNode, REMOVAL_CAUSES } from "./wording/node.ts";
import { counted, failureText, sentence, span } from "./wording/phrases.ts";
import { explainPod } from "./wording/pod.ts";
import { nodeTopic } from "./wording/topics.ts";

const VERBS = { grow: "grow", trim: "lower the size of", remove: "delete machines of" };
// Every ordinary scale-up and scale-down passes through these.
const ROUTINE_KEEPS = new Set(["at-min", "reserved", "group-held"]);

/** Logs each action with its reason, and each standing condition once. An idle cluster logs nothing. */
export class DecisionLog implements Observer {
  readonly #log: Log;
  readonly #clock: Clock;
  readonly #standing = new Recent(HOUR_MS);
  readonly #stalls = new StallTracker();
  readonly #faults: StandingFaults;
  #plan: Plan | undefined;

  constructor(log: Log, clock: Clock) {
    this.#log = log;
    this.#clock = clock;
    this.#faults = new StandingFaults(clock);
  }

  passed(pass: Pass): void {
    this.#followStall(() => this.#stalls.passed(pass));
    this.#faults.passed(pass);
    for (const notice of pass.plan.notices) {
      if (notice.kind === "move-dropped")
        this.#log.info(`Not consolidating ${notice.nodes.join(", ")} after all: ${notice.why}.`);
      if (notice.kind === "replacement-dropped")
        this.#log.info(`Not replacing ${notice.nodes.join(", ")} for now: ${notice.why}.`);
      if (notice.kind !== "scale-up-failed") continue;
      const { group, nodes, failure, untilMs } = notice;
      this.#log.warn(
        `Group ${group} failed to deliver ${counted(nodes, "node")} (${failureText(failure)}) and is passed over for ${span(untilMs - pass.nowMs)}.`,
        { group, code: failure.code },
      );
    }
    for (const move of movesBegun(this.#plan, pass.plan, pass.nowMs)) {
      const fields = { action: "move", cause: move.cause, nodes: move.nodes.join(",") };
      this.#log.info(`${describeMove(move)}.`, {
        ...fields,
        savingPerHour: Number((move.oldPerHour - move.newPerHour).toFixed(4)),
      });
    }
    this.#plan = pass.plan;
    for (const action of pass.plan.actions) this.#logAction(action, pass);
    this.#logFindings(pass);
  }

  happened(activity: Activity): void {
    this.#followStall(() => this.#stalls.happened(activity));
    this.#faults.happened(activity);
    if (activity.kind === "stalled" || activity.kind === "trouble") this.#logFaults();
    const log = this.#log;
    switch (activity.kind) {
      case "wrote-group": {
        const { write, outcome } = activity;
        const setback = describeSetback(outcome);
        const level = isFailure(outcome) ? "warn" : "info";
        if (setback) log[level](`Could not ${VERBS[write.kind]} ${write.group}: ${setback}`, { group: write.group });
        return;
      }
      case "managed-group": {
        const setback = describeSetback(activity.outcome);
        if (setback) log.warn(`Could not ${activity.action.kind.replace("-", " a ")}: ${setback}`);
        return;
      }
      case "drain-started": {
        const { node, group, cause, pods } = activity;
        const evicting = pods.length > 0 ? `; evicting ${podsText(pods)}` : "";
        const fields = { action: "drain", node, group, cause, pods: pods.length };
        return log.info(`Removing ${node} of ${group} because ${REMOVAL_CAUSES[cause]}${evicting}.`, fields);
      }
      case "evicted":
        return log.debug(`Evicted ${podPath(activity.pod)} from ${activity.node}.`, { node: activity.node });
      case "eviction-failed": {
        const { node, pod, message } = activity;
        if (this.#isNew(`eviction ${pod.key}`)) log.warn(`Could not evict ${podPath(pod)}: ${message}`, { node });
        return;
      }
      case "drain-failed":
        return activity.calledOff
          ? log.info(`The removal of ${activity.node} was called off: ${activity.message}`, { node: activity.node })
          : log.warn(`The removal of ${activity.node} failed: ${activity.message}`, { node: activity.node });
      case "node-removed": {
        const { node, group, cause, tookMs } = activity;
        return log.info(`Removed ${node} of ${group} in ${span(tookMs)}.`, { action: "removed", node, group, cause });
      }
      case "released":
        return log.info(`Keeping ${activity.node} after all: ${activity.why}`, {
          action: "release",
          node: activity.node,
        });
      case "read-cloud":
      case "stalled":
      case "trouble":
      case "trouble-ended":
        return;
    }
  }

  #logAction(action: Action, { plan, nowMs }: Pass): void {
    const log = this.#log;
    const fields = { action: action.kind };
    switch (action.kind) {
      case "grow":
      case "trim": {
        const { group, from, to } = action;
        return log.info(`${describeWrite(action, plan)}.`, { ...fields, group, from, to });
      }
      case "remove": {
        // A drained node has its lines already, at the start and the end of its removal.
        const level = action.why === "drained" ? "debug" : "info";
        return log[level](`${describeWrite(action, plan)}.`, { ...fields, group: action.group });
      }
      case "mark-candidate": {
        const { node, sinceMs } = action;
        const reason = plan.nodes.get(node)?.reason;
        if (sinceMs === undefined || !reason) return;
        // Consolidation marks many nodes that it may never move. A move has its own line.
        const level = isUnneeded(reason) ? "info" : "debug";
        if (!this.#isNew(`candidate ${level} ${node}`)) return;
        const cause = nodeTopic(reason).id;
        return log[level](`Marking ${node}: ${explainNode(reason, nowMs).cause}.`, { ...fields, node, cause });
      }
      case "ask-expander":
        return log.debug(`Asking the expander about ${counted(action.options.length, "group")}.`, fields);
      case "create-group":
        return log.info(`Creating a group of ${action.machineType} modelled on ${action.model}.`, fields);
      case "delete-group":
        return log.info(`Deleting group ${action.group}, which Bellows created and no longer needs.`, fields);
      case "drain":
      case "fence":
      case "release":
        return;
    }
  }

  #logFaults(): void {
    // A stall has its line already, at the level of an error.
    for (const { key, reason, message } of this.#faults.current()) {
      if (reason !== STALL_REASON && this.#isNew(key)) this.#log.warn(message, { reason });
    }
  }

  #logFindings({ plan, nowMs }: Pass): void {
    this.#logFaults();
    for (const { pods, reason, topic } of stuckPodsIn(plan)) {
      if (!this.#isNew(`pods ${pods[0]?.shape.id} ${topic}`, nowMs)) continue;
      const fields = { reason: topic, pods: pods.length };
      this.#log.info(`No node for ${podsText(pods)}: ${sentence(explainPod(reason, nowMs))}`, fields);
    }
    for (const { node, reason, topic } of keptNodesIn(plan)) {
      if (ROUTINE_KEEPS.has(reason.kind) || !this.#isNew(`kept ${node} ${topic}`, nowMs)) continue;
      this.#log.info(`Keeping ${node}: ${sentence(explainNode(reason, nowMs))}`, { node, reason: topic });
    }
  }

  #followStall(update: () => void): void {
    const before = this.#stalls.current;
    update();
    const stall = this.#stalls.current;
    if (stall && stall.source !== before?.source) this.#log.error(describeStall(stall), { source: stall.source });
    if (before && !stall) this.#log.info("Scaling has resumed.");
  }

  /** A condition is news again only after it has been absent for a while, so one that flaps is told once. */
  #isNew(key: string, nowMs = this.#clock.now()): boolean {
    const isNew = this.#standing.ageMs(key, nowMs) === Infinity;
    this.#standing.note(key, nowMs);
    return isNew;
  }
}
