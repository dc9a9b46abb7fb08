/** Waiting pods and nodes, gathered under the words that explain them. */

import type { NodeVerdict, Plan } from "../../model/plan.ts";
import { podPath } from "../../model/pod.ts";
import { isUnneeded, stuckPodsIn } from "../findings.ts";
import { explainNode } from "../wording/node.ts";
import type { Explanation } from "../wording/phrases.ts";
import { explainPod } from "../wording/pod.ts";

/** The most pressing first. The page gives each a colour. */
const TONES = ["stuck", "unready", "held", "leaving", "coming", "resting", "busy"] as const;
export type Tone = (typeof TONES)[number];

export interface Cause extends Explanation {
  readonly tone: Tone;
  readonly names: string[];
  /** What its nodes cost together. */
  perHour: number;
}

class Causes {
  readonly #byText = new Map<string, Cause>();

  of(tone: Tone, explanation: Explanation): Cause {
    const text = `${tone} ${explanation.cause}`;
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

export function podCauses(plan: Plan, nowMs: number): Cause[] {
  const causes = new Causes();
  const stuck = new Set(stuckPodsIn(plan).map(({ reason }) => reason));
  for (const { pods, reason } of plan.pods) {
    const explanation = explainPod(reason, nowMs);
    const { names } = causes.of(stuck.has(reason) ? "stuck" : explanation.cure ? "held" : "coming", explanation);
    for (const pod of pods) names.push(podPath(pod));
  }
  return causes.ranked();
}

/** They stay because someone asked for just that, or are not Bellows's to remove. */
const RESTING = new Set(["at-min", "cluster-min", "reserved", "consolidation", "unmanaged", "deferred"]);

function toneOf({ state, reason }: NodeVerdict): Tone {
  if (state === "deleting") return "leaving";
  if (state === "unready") return "unready";
  if (state === "starting") return "coming";
  if (isUnneeded(reason)) return "leaving";
  if (reason.kind === "utilized") return "busy";
  return RESTING.has(reason.kind) || (reason.kind === "disabled" && reason.by === "flag") ? "resting" : "held";
}

export function nodeCauses(plan: Plan, nowMs: number): Cause[] {
  const causes = new Causes();
  for (const [name, verdict] of plan.nodes) {
    const cause = causes.of(toneOf(verdict), explainNode(verdict.reason, nowMs));
    cause.names.push(name);
    cause.perHour += verdict.pricePerHour;
  }
  return causes.ranked();
}
