import { SECOND_MS } from "../../model/duration.ts";
import { belongsToNode, type Pod } from "../../model/pod.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { workloadKeyOf } from "../pods.ts";
import { medianOf, type PodTimes, type Timings } from "../recording.ts";

const MOST_SAMPLES = 15;
const ASSUMED: PodTimes = { startMs: 5 * SECOND_MS, stopMs: 2 * SECOND_MS };

type Samples = Record<keyof PodTimes, number[]>;

/** Measures how long each workload's pods take to start and to stop. */
export class PodTimer {
  readonly #sinceMs = { startMs: new Map<string, number>(), stopMs: new Map<string, number>() };
  readonly #samples = new Map<string, Samples>();

  changed(before: Pod | undefined, after: Pod | undefined, atMs: number): void {
    const pod = (after ?? before) as Pod;
    if (pod.nodeName === undefined || belongsToNode(pod)) return;
    const { startMs, stopMs } = this.#sinceMs;
    if (after && before?.nodeName === undefined) startMs.set(pod.key, atMs);
    if (before && before.deletionMs === undefined && before.phase !== "finished" && (!after || pod.deletionMs))
      stopMs.set(pod.key, atMs);
    if (after?.ready) this.#sample("startMs", pod, atMs);
    if (after && after.phase !== "finished") return;
    this.#sample("stopMs", pod, atMs);
    startMs.delete(pod.key);
  }

  /** What was under way before a gap cannot be timed. */
  interrupt(): void {
    this.#sinceMs.startMs.clear();
    this.#sinceMs.stopMs.clear();
  }

  finish(): Pick<Timings, "pods" | "usualPod"> {
    const pods = new Map<string, Partial<PodTimes>>();
    for (const [key, samples] of this.#samples) {
      const medians = Object.entries(samples).filter(([, values]) => values.length > 0);
      pods.set(key, Object.fromEntries(medians.map(([name, values]) => [name, medianOf(values)])));
    }
    const usual = (name: keyof PodTimes): number =>
      medianOf([...pods.values()].flatMap((times) => times[name] ?? [])) ?? ASSUMED[name];
    return { pods, usualPod: { startMs: usual("startMs"), stopMs: usual("stopMs") } };
  }

  #sample(name: keyof PodTimes, pod: Pod, atMs: number): void {
    const sinceMs = this.#sinceMs[name].get(pod.key);
    if (sinceMs === undefined) return;
    this.#sinceMs[name].delete(pod.key);
    const values = getOrCreate(this.#samples, workloadKeyOf(pod), () => ({ startMs: [], stopMs: [] }))[name];
    if (values.length < MOST_SAMPLES) values.push(atMs - sinceMs);
  }
}
