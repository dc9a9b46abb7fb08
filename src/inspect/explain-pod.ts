import { profileOf } from "../model/control-plane.ts";
import type { Plan } from "../model/plan.ts";
import { type Pod, podPath } from "../model/pod.ts";
import { podGroupOf } from "../model/pod-group.ts";
import { DEFAULT_PROFILE } from "../model/profile.ts";
import { formatAmount } from "../model/quantity.ts";
import type { PodReason } from "../model/reasons.ts";
import type { Resources } from "../model/resources.ts";
import { explainConsumer } from "../report/wording/batch.ts";
import { explainMiss, missKindOf } from "../report/wording/group.ts";
import { counted, type Explanation, span } from "../report/wording/phrases.ts";
import { explainPod } from "../report/wording/pod.ts";
import { describeScoring } from "../report/wording/scheduler.ts";
import { podTopic } from "../report/wording/topics.ts";
import { getOrCreate } from "../scheduling/memo.ts";
import type { Situation } from "./situation.ts";
import { findSubject, referencesIn } from "./subject.ts";
import { capitalized, type Page } from "./views/page.ts";

const MOST_SHOWN_ALIKE = 3;

export interface PodAnswer extends Explanation {
  readonly pod: string;
  readonly topic: string;
  readonly requests: Resources;
  /** Absent under the built-in default profile. */
  readonly profile?: { readonly name: string; readonly scoring: string } | undefined;
  /** The fields that it sets and that the answer leaves out of account. */
  readonly unmodelled?: readonly string[] | undefined;
  /** Absent unless it waits. */
  readonly ageMs?: number | undefined;
  readonly reason?: PodReason | undefined;
  /** Nearest miss first. */
  readonly groups: readonly (Explanation & { readonly group: string; readonly topic: string })[];
}

/** `path` is `namespace/name`, or a name that only one namespace has. Of two pods of one name, the newer is meant. */
function findPod({ snapshot: { cluster } }: Situation, path: string): Pod {
  const found = findSubject(cluster, referencesIn([`pod/${path}`])[0] ?? {});
  return [...cluster.all("pods").values()]
    .filter(({ name, shape }) => name === found.name && shape.namespace === found.namespace)
    .reduce((newest, pod) => (pod.createdMs > newest.createdMs ? pod : newest));
}

function withoutVerdict({ nodeName, phase, deletionMs }: Pod): Explanation & { topic: string } {
  if (phase === "finished") return { topic: "finished", cause: "it has finished" };
  if (deletionMs !== undefined) return { topic: "terminating", cause: "it is being deleted" };
  if (phase === "running") return { topic: "scheduled", cause: `it runs on ${nodeName}` };
  const cause = `it has its node, ${nodeName}, and has yet to start there`;
  return { topic: "scheduled", cause, cure: "read its events for trouble with images, volumes or init containers" };
}

/** For a pod that waits on a ProvisioningRequest, the cause is the request's. */
export function explainWait(plan: Plan, pod: Pod, reason: PodReason, nowMs: number): Explanation {
  if (reason.kind === "provisioning-request") {
    const key = `${pod.shape.namespace}/${reason.request}`;
    return explainConsumer(
      reason.request,
      plan.batch.requests.find(({ request }) => request.key === key)?.state,
      nowMs,
    );
  }
  const nearest = reason.kind === "no-group" ? reason.misses[0] : undefined;
  return nearest ? explainMiss(nearest, nowMs) : explainPod(reason, nowMs);
}

export function answerPod(situation: Situation, plan: Plan, path: string): PodAnswer {
  const { nowMs } = situation;
  const pod = findPod(situation, path);
  const { requests, schedulerName } = pod.shape;
  const group = podGroupOf(situation.snapshot.cluster, pod);
  const ofGroup = group?.policy?.unmodelled?.map((field) => `${field} through ${group.name}`);
  const unmodelled = ofGroup ? [...(pod.shape.unmodelled ?? []), ...ofGroup] : pod.shape.unmodelled;
  const profile = profileOf(situation.snapshot.cluster.controlPlane, schedulerName);
  const about = {
    pod: podPath(pod),
    requests,
    ...(profile !== DEFAULT_PROFILE && { profile: { name: schedulerName, scoring: describeScoring(profile) } }),
    ...(unmodelled && { unmodelled }),
  };
  const reason = plan.pods.find(({ pods }) => pods.includes(pod))?.reason;
  if (!reason) return { ...about, ...withoutVerdict(pod), groups: [] };
  const misses = reason.kind === "no-group" ? reason.misses : [];
  const groups = misses.map((miss) => ({ group: miss.group, topic: missKindOf(miss), ...explainMiss(miss, nowMs) }));
  const ageMs = Math.max(0, nowMs - pod.createdMs);
  return { ...about, topic: podTopic(reason).id, ...explainWait(plan, pod, reason, nowMs), ageMs, groups, reason };
}

export function showPod(page: Page, answer: PodAnswer): void {
  const { pod, requests, profile, unmodelled, ageMs, cause, cure, groups } = answer;
  const needs = Object.entries(requests).map(([resource, amount]) => formatAmount(resource, amount));
  page.heading(ageMs === undefined ? `Pod ${pod} does not wait for a node.` : `Pod ${pod} has waited ${span(ageMs)}.`);
  page.line(`It requests ${needs.join(", ") || "no resources"}.`);
  if (profile) page.line(`It follows the scheduler profile ${profile.name}, which ${profile.scoring}.`);
  if (unmodelled) page.line(`It sets ${unmodelled.join(" and ")}, which Bellows does not model.`);
  page.blank();
  if (groups.length === 0) {
    page.line(`${capitalized(cause)}.`).item("Cure: ", cure && `${cure}.`, "green");
    return;
  }
  page.line("No group can take it. Nearest miss first:").blank();
  const cured = new Set<string | undefined>();
  const alike = new Map<string, unknown[]>();
  const shown = groups.filter((miss) => getOrCreate(alike, miss.topic, () => []).push(miss) <= MOST_SHOWN_ALIKE);
  for (const [index, miss] of shown.entries()) {
    page.item(`${String(index + 1).padStart(3)}. `, `${miss.cause}.`);
    if (!cured.has(miss.cure)) page.item("     Cure: ", miss.cure && `${miss.cure}.`, "green");
    cured.add(miss.cure);
  }
  const more = groups.length - shown.length;
  if (more > 0) page.line(`     And ${counted(more, "more group")} like these, which -o json lists.`);
}
