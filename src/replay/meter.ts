import type { Cluster } from "../model/cluster.ts";
import type { Pod } from "../model/pod.ts";
import { isDemand } from "./pods.ts";
import type { Span } from "./recording.ts";

/** Times how long each pod has no node. The history and its replays are measured by this one rule. */
export class WaitMeter {
  readonly #sinceMs = new Map<string, number>();
  readonly #waits: Span[] = [];

  constructor(cluster: Cluster, startMs: number) {
    for (const pod of cluster.unboundPods) if (isDemand(pod)) this.#sinceMs.set(pod.key, startMs);
  }

  changed(before: Pod | undefined, after: Pod | undefined, atMs: number): void {
    if (isDemand(after) && !isDemand(before)) this.#sinceMs.set(after.key, atMs);
    if (!isDemand(after) || after.nodeName !== undefined) this.#end((after ?? before)?.key ?? "", atMs);
  }

  finish(endMs: number): Span[] {
    for (const key of this.#sinceMs.keys()) this.#end(key, endMs);
    return this.#waits;
  }

  #end(key: string, endMs: number): void {
    const startMs = this.#sinceMs.get(key);
    if (startMs === undefined) return;
    this.#sinceMs.delete(key);
    this.#waits.push({ startMs, endMs });
  }
}
