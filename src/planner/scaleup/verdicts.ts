import type { PodVerdict } from "../../model/plan.ts";
import type { Pod } from "../../model/pod.ts";
import type { PodReason } from "../../model/reasons.ts";
import { getOrCreate } from "../../scheduling/memo.ts";

/** Gathers pods under their reasons, those with equal reasons together. */
export class PodVerdicts {
  readonly #plain = new Map<string, { pods: Pod[]; reason: PodReason }>();
  readonly #own: PodVerdict[] = [];

  add(pod: Pod, reason: PodReason): void {
    getOrCreate(this.#plain, JSON.stringify(reason), () => ({ pods: [], reason })).pods.push(pod);
  }

  /** For a reason that is particular to these pods. */
  addClass(pods: readonly Pod[], reason: PodReason): void {
    this.#own.push({ pods, reason });
  }

  list(): PodVerdict[] {
    return [...this.#own, ...this.#plain.values()];
  }
}
