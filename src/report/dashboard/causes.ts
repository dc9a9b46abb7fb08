/** Waiting pods and nodes, gathered under the words that explain them. */

import type { NodeVerdict, Plan } from "../../model/plan.ts";
import { podPath } from "../../model/pod.ts";
import type { PodReason } from "../../model/reasons.ts";
import type { Pass } from "../../ports/observer.ts";
import { isUnneeded, stuckPodsIn } from "../findings.ts";
import { explainPod } from "../wording/pod.ts";
import { isSurplus, surplusProspect, WHY_SURPLUS } from "../wording/surplus.ts";
import { podTopic } from "../wording/topics.ts";
import type { Prospect, UnreadyNodes } from "./unready.ts";

/** The most pressing first. The page gives each a colour. */
const TONES = ["stuck", "unready", "held", "leaving", "surplus", "coming", "resting", "busy"] as const;
export type Tone = (typeof TONES)[number];

export interface Cause extends Prospect {
  readonly tone: Tone;
  readonly names: string[];
  /** What its nodes cost together. */
  perHour: number;
}

class Causes {
  readonly #byText = new Map<string, Cause>();

  of(tone: Tone, explanation: Prospect): Cause {
    const text = `${tone} ${explanation.cause} ${explanation.next}`;
    const cause = this.#byText.get(text) ?? { ...explanation, tone, names: [], perHour: 0 };
    this.#byText.set(text, cause);
    return cause;
  }

  ranked(): Cause[] {
    const rank = ({ tone }: Cause): number => TONES.indexOf(tone);
    return [...this.#byText.values()].sort(
      (a, b) => rank(a) - rank(b) || b.perHour - a.perHour || b.names.length - a.names.length,
    );
  }
}

/** A stuck pod lacks a node that cannot be had. A held one waits for something else that someone must change. */
export function podTones(plan: Plan, nowMs: number): (reason: PodReason) => Tone {
  const stuck = new Set(stuckPodsIn(plan).map(({ reason }) => reason));
  const isHeld = (reason: PodReason): boolean => podTopic(reason).stuck && explainPod(reason, nowMs).cure !== undefined;
  return (reason) => (stuck.has(reason) ? "stuck" : isHeld(reason) ? "held" : "coming");
}

export function podCauses(plan: Plan, nowMs: number): Cause[] {
  const causes = new Causes();
  const toneOf = podTones(plan, nowMs);
  for (const { pods, reason } of plan.pods) {
    const { names } = causes.of(toneOf(reason), explainPod(reason, nowMs));
    for (const pod of pods) names.push(podPath(pod));
  }
  return causes.ranked();
}

/** They stay because someone asked for just that, or are not Bellows's to remove. */
const RESTING = new Set(["at-min", "cluster-min", "reserved", "consolidation", "unmanaged", "deferred"]);

function nodeTone({ state, reason }: NodeVerdict): Tone {
  if (state === "deleting") return "leaving";
  if (state === "unready") return "unready";
  if (state === "starting") return "coming";
  if (isUnneeded(reason)) return "leaving";
  if (reason.kind === "utilized") return "busy";
  return RESTING.has(reason.kind) || (reason.kind === "disabled" && reason.by === "flag") ? "resting" : "held";
}

/** Steering is the news about a node that would otherwise just stay. Of any other, the cause comes first. */
export function nodeProspect(name: string, verdict: NodeVerdict, pass: Pass, unready: UnreadyNodes): [Tone, Prospect] {
  const [tone, prospect] = [nodeTone(verdict), unready.explain(name, verdict, pass)];
  if (!isSurplus(pass.snapshot.cluster.get("nodes", name))) return [tone, prospect];
  if (tone === "held") return [tone, { ...prospect, next: "it is surplus, so it may empty as pods come and go" }];
  if (tone !== "busy" && tone !== "resting") return [tone, prospect];
  return ["surplus", { cause: `it is surplus: ${WHY_SURPLUS}`, next: surplusProspect(verdict.reason, pass.nowMs) }];
}

export function nodeCauses(pass: Pass, unready: UnreadyNodes): Cause[] {
  const causes = new Causes();
  for (const [name, verdict] of pass.plan.nodes) {
    const cause = causes.of(...nodeProspect(name, verdict, pass, unready));
    cause.names.push(name);
    cause.perHour += verdict.pricePerHour;
  }
  return causes.ranked();
}
