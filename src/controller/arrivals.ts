import { SECOND_MS } from "../model/duration.ts";
import type { Pod } from "../model/pod.ts";
import type { Change } from "../ports/cluster.ts";

/** A purchase waits until no pod has come for `QUIET`, but for `LONGEST` at most. Each is a share of a boot, with a cap. */
const QUIET = { share: 1 / 25, mostMs: 600 };
const LONGEST = { share: 2 / 3, mostMs: 15 * SECOND_MS };

export const isUnbound = (pod: Pod | undefined): pod is Pod =>
  pod !== undefined && pod.nodeName === undefined && !pod.traits.daemon;
export const isStuck = (pod: Pod | undefined): boolean => isUnbound(pod) && pod.scheduling === "unschedulable";

/** Follows the pods of one deploy as they come, so that they are bought for together. */
export class Arrivals {
  #burst: { readonly firstMs: number; readonly lastMs: number } | undefined;
  /** From a scale-up until the next node was ready, as last seen. */
  #bootMs = Infinity;
  #scaledUpMs: number | undefined;

  notice({ kind, before, after }: Change, nowMs: number): void {
    if (kind === "pods" && isStuck(after) && !isStuck(before))
      this.#burst = { firstMs: this.#burst?.firstMs ?? nowMs, lastMs: nowMs };
    // Timestamps are in whole seconds.
    const isBought = kind === "nodes" && (after?.createdMs ?? 0) + SECOND_MS > (this.#scaledUpMs ?? Infinity);
    if (!isBought || !after?.ready || before?.ready) return;
    this.#bootMs = Math.max(0, nowMs - (this.#scaledUpMs ?? nowMs));
    this.#scaledUpMs = undefined;
  }

  noteScaleUp(nowMs: number): void {
    this.#scaledUpMs ??= nowMs;
  }

  /** Ends the burst if its time has come. Otherwise it returns that time. */
  advance(nowMs: number): number | undefined {
    if (!this.#burst) return undefined;
    const { firstMs, lastMs } = this.#burst;
    const spanOf = ({ share, mostMs }: typeof QUIET): number => Math.ceil(Math.min(mostMs, share * this.#bootMs));
    const untilMs = Math.min(lastMs + spanOf(QUIET), firstMs + spanOf(LONGEST));
    // The clock may have been set back.
    if (nowMs >= firstMs && nowMs < untilMs) return untilMs;
    this.#burst = undefined;
    return undefined;
  }
}
