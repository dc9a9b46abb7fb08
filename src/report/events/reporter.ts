import { MINUTE_MS } from "../../model/duration.ts";
import type { Outcome } from "../../model/group.ts";
import type { GroupWrite, Plan } from "../../model/plan.ts";
import type { Pod } from "../../model/pod.ts";
import type { PodReason } from "../../model/reasons.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Activity, Observer, Pass } from "../../ports/observer.ts";
import { isTimeout, keptNodesIn, type StuckPods, stuckPodsIn } from "../findings.ts";
import { StandingFaults } from "../standing-faults.ts";
import { describeSetback, isFailure, podsBoughtFor, podsText } from "../wording/action.ts";
import { describeRoll, WHY_DUE } from "../wording/lifecycle.ts";
import { explainNode, REMOVAL_CAUSES } from "../wording/node.ts";
import { counted, failureText, sentence, someOf, span } from "../wording/phrases.ts";
import { explainPod } from "../wording/pod.ts";
import { aboutNode, aboutPod, type EventOptions, EventSender } from "./sender.ts";

// Often enough that the event never expires while the node stays.
const KEPT_NODE_REPEAT_MS = 30 * MINUTE_MS;

/** Cluster Autoscaler's words for two obstacles, which alerts search for. */
const KNOWN_PHRASES: Record<string, string> = {
  "at-max": " (max node group size reached)",
  "backed-off": " (in backoff after failed scale-up)",
};

/** One pod of each verdict in turn, so that a huge workload does not crowd out a small one. */
function* inTurns(verdicts: readonly StuckPods[]): Generator<[Pod, StuckPods]> {
  for (let turn = 0, left = verdicts; left.length > 0; turn++) {
    for (const verdict of left) {
      const pod = verdict.pods[turn];
      if (pod) yield [pod, verdict];
    }
    left = left.filter((verdict) => verdict.pods.length > turn + 1);
  }
}

function notTriggered(reason: PodReason, topic: string, nowMs: number): string {
  const { cause, cure } = explainPod(reason, nowMs);
  return `pod didn't trigger scale-up: ${sentence({ cause, cure })}${KNOWN_PHRASES[topic] ?? ""}`;
}

/** Records Kubernetes events under Cluster Autoscaler's reasons, on the same objects. */
export class EventReporter implements Observer {
  readonly #events: EventSender;
  readonly #clock: Clock;
  readonly #faults: StandingFaults;
  /** Scale-ups that await the cloud's answer, by group. */
  readonly #buying = new Map<string, { readonly pods: readonly Pod[]; readonly max: number | undefined }>();

  constructor(options: EventOptions) {
    this.#events = new EventSender(options);
    this.#clock = options.clock;
    this.#faults = new StandingFaults(options.clock);
  }

  passed(pass: Pass): void {
    const { plan, nowMs } = pass;
    this.#faults.passed(pass);
    for (const action of plan.actions) {
      if (action.kind !== "grow") continue;
      const max = plan.groups.find(({ group }) => group.id === action.group)?.group.max;
      this.#buying.set(action.group, { pods: podsBoughtFor(plan, action.group), max });
    }
    this.#tellOfFailedScaleUps(plan, nowMs);
    this.#tellOfFaults();
    this.#tellPods(plan, nowMs);
    this.#tellNodes(plan, nowMs);
    this.#tellOfReplacements(plan, nowMs);
  }

  happened(activity: Activity): void {
    const events = this.#events;
    this.#faults.happened(activity);
    switch (activity.kind) {
      case "wrote-group":
        return this.#tellOfWrite(activity.write, activity.outcome);
      case "drain-started": {
        const { node, cause, pods } = activity;
        const why = `because ${REMOVAL_CAUSES[cause]}${pods.length > 0 ? `; evicting ${podsText(pods)}` : ""}`;
        events.offer(aboutNode(node), "ScaleDown", `marked the node as toBeDeleted/unschedulable ${why}`, "started");
        if (cause === "empty")
          events.offer(events.configMap(), "ScaleDownEmpty", `Scale-down: removing empty node ${node}`);
        else events.offer(events.configMap(), "ScaleDown", `Scale-down: removing node ${node} ${why}`);
        return;
      }
      case "evicted":
        return events.offer(
          aboutPod(activity.pod),
          "ScaleDown",
          `deleting pod for node scale down of ${activity.node}`,
        );
      case "eviction-failed": {
        const message = `failed to delete pod for ScaleDown: ${activity.message}`;
        return events.offer(aboutPod(activity.pod), "ScaleDownFailed", message, "");
      }
      case "drain-failed": {
        const message = `failed to drain or delete the node, aborting ScaleDown: ${activity.message}`;
        return events.offer(aboutNode(activity.node), "ScaleDownFailed", message, "");
      }
      case "node-removed": {
        const { node, cause } = activity;
        events.offer(aboutNode(node), "ScaleDown", "node removed by cluster autoscaler");
        if (cause === "empty")
          events.offer(events.configMap(), "ScaleDownEmpty", `Scale-down: empty node ${node} removed`);
        else events.offer(events.configMap(), "ScaleDown", `Scale-down: node ${node} removed with drain`);
        return;
      }
      case "released": {
        const message = `lifted the deletion taint: ${activity.why}`;
        return events.offer(aboutNode(activity.node), "ClusterAutoscalerCleanup", message, "");
      }
      case "stalled":
      case "trouble":
        return this.#tellOfFaults();
      case "managed-group":
      case "read-cloud":
      case "trouble-ended":
        return;
    }
  }

  #tellOfWrite(write: GroupWrite, outcome: Outcome): void {
    const { group } = write;
    const tell = (reason: string, message: string, key?: string): void =>
      this.#events.offer(this.#events.configMap(), reason, message, key);
    const setback = isFailure(outcome) ? describeSetback(outcome) : undefined;
    switch (write.kind) {
      case "grow": {
        const { pods = [], max = write.to } = this.#buying.get(group) ?? {};
        this.#buying.delete(group);
        if (setback) tell("FailedToScaleUpGroup", `Scale-up failed for group ${group}: ${setback}`, group);
        if (outcome.kind !== "accepted") return;
        const { from, to } = write;
        tell("ScaledUpGroup", `Scale-up: group ${group} size set to ${to} instead of ${from} (max: ${max})`);
        const message = `pod triggered scale-up: [{${group} ${from}->${to} (max: ${max})}]`;
        const gate = this.#events.gate("Pod TriggeredScaleUp");
        for (const pod of gate.choose(pods, ({ key }) => `${key} ${group}`, this.#clock.now())) {
          this.#events.send(aboutPod(pod), "TriggeredScaleUp", message);
        }
        return;
      }
      case "trim":
        if (setback) tell("FailedToRevertScaleUp", `Failed to lower the size of group ${group}: ${setback}`, group);
        return;
      case "remove": {
        if (write.why === "drained") return;
        const machines = `${write.why} ${someOf(write.instances)} of group ${group}`;
        if (setback) tell("DeleteUnregisteredFailed", `Failed to remove ${machines}: ${setback}`, group);
        if (outcome.kind === "accepted") tell("DeleteUnregistered", `Removed ${machines}`);
      }
    }
  }

  #tellOfFailedScaleUps(plan: Plan, nowMs: number): void {
    const events = this.#events;
    for (const notice of plan.notices) {
      if (notice.kind !== "scale-up-failed") continue;
      const { group, nodes, failure, untilMs } = notice;
      const message = `Failed adding ${counted(nodes, "node")} to group ${group} (${failureText(failure)}); it is passed over for ${span(untilMs - nowMs)}`;
      events.offer(events.configMap(), isTimeout(failure) ? "ScaleUpTimedOut" : "ScaleUpFailed", message, group);
    }
  }

  #tellOfFaults(): void {
    for (const { key, reason, message, about } of this.#faults.current()) {
      this.#events.offer(this.#events.configMap(about), reason, message, key, "Warning");
    }
  }

  #tellPods(plan: Plan, nowMs: number): void {
    const requesting = plan.pods
      .filter(({ reason }) => reason.kind === "provisioning-request")
      .map((verdict) => ({ ...verdict, topic: verdict.reason.kind }));
    const waiting = inTurns([...stuckPodsIn(plan), ...requesting]);
    const gate = this.#events.gate("Pod NotTriggerScaleUp");
    for (const [pod, { reason, topic }] of gate.choose(waiting, ([{ key }, { topic }]) => key + topic, nowMs)) {
      // Cluster Autoscaler gives no reason for a pod that waits on a request, so that it raises no alert.
      const eventReason = reason.kind === "provisioning-request" ? "" : "NotTriggerScaleUp";
      this.#events.send(aboutPod(pod), eventReason, notTriggered(reason, topic, nowMs));
    }
  }

  #tellOfReplacements({ stored, groups }: Plan, nowMs: number): void {
    const events = this.#events;
    const due = events.gate("Node NodeReplacementDue", KEPT_NODE_REPEAT_MS);
    for (const [node, { cause }] of due.choose(stored.dueNodes, ([node, { cause }]) => `${node} ${cause}`, nowMs))
      events.send(aboutNode(node), "NodeReplacementDue", `node is due to go because ${WHY_DUE[cause]}`);
    for (const { group, roll } of groups)
      if (roll) events.offer(events.configMap(), "RollProgress", `Group ${group.id}: ${describeRoll(roll)}`, group.id);
  }

  #tellNodes(plan: Plan, nowMs: number): void {
    const gate = this.#events.gate("Node ScaleDownBlocked", KEPT_NODE_REPEAT_MS);
    for (const { node, reason } of gate.choose(keptNodesIn(plan), ({ node, topic }) => `${node} ${topic}`, nowMs)) {
      this.#events.send(aboutNode(node), "ScaleDownBlocked", `node is kept: ${sentence(explainNode(reason, nowMs))}`);
    }
  }
}
