import type { Pod } from "../../model/pod.ts";
import { isDemand } from "../pods.ts";
import type { Step, Task } from "../recording.ts";

interface Attempt {
  readonly task: Task;
  /** The run time of its earlier pods, and once it is over its own too. */
  ranMs: number;
  boundMs?: number;
  over?: boolean;
}

const OPEN_ENDED = { runMs: Infinity, untilMs: Infinity, restarts: false };

/**
 * Follows the pods that no ReplicaSet owns. A run time counts from the pod's binding, so that the wait is the replay's
 * own. An evicted pod and the one that its controller made in its place are one task.
 */
export class TaskLives {
  readonly #steps: Step[];
  /** By the key of the pod. */
  readonly #attempts = new Map<string, Attempt>();
  /** The key of the evicted pod, by that of a replacement that has yet to show. */
  readonly #replacing = new Map<string, string>();

  constructor(steps: Step[]) {
    this.#steps = steps;
  }

  replaced(evictedKey: string, replacementKey: string): void {
    if (this.#attempts.has(evictedKey)) this.#replacing.set(replacementKey, evictedKey);
  }

  podChanged(before: Pod | undefined, after: Pod | undefined, atMs: number): void {
    const pod = (after ?? before) as Pod;
    if (isDemand(after) && !this.#attempts.has(pod.key)) this.#attempts.set(pod.key, this.#begin(after, atMs));
    const attempt = this.#attempts.get(pod.key);
    if (!attempt || attempt.over) return;
    if (after?.nodeName !== undefined) attempt.boundMs ??= atMs;
    if (!isDemand(after)) this.#end(attempt, pod, atMs);
  }

  #begin(pod: Pod, atMs: number): Attempt {
    const evicted = this.#attempts.get(this.#replacing.get(pod.key) ?? "");
    this.#replacing.delete(pod.key);
    // A replacement of another shape is the old task's end and a new one's start.
    if (evicted?.over && evicted.task.pod.shape.id === pod.shape.id)
      return { task: Object.assign(evicted.task, OPEN_ENDED), ranMs: evicted.ranMs };
    const task = { pod, ...OPEN_ENDED };
    this.#steps.push({ kind: "task", atMs, task });
    return { task, ranMs: 0 };
  }

  #end(attempt: Attempt, { phase, deletionMs, traits }: Pod, atMs: number): void {
    const { task, boundMs = atMs } = attempt;
    attempt.over = true;
    attempt.ranMs += atMs - boundMs;
    // A StatefulSet is scaled by the clock, however long its pod has waited. Of a pod that never ran, no more is known.
    if (traits.owner?.kind === "StatefulSet" || attempt.boundMs === undefined) {
      task.untilMs = atMs;
      return;
    }
    task.restarts = phase === "finished" && deletionMs === undefined;
    task.runMs = task.restarts ? atMs - boundMs : attempt.ranMs;
  }
}
