import { SECOND_MS } from "../model/duration.ts";
import { selectorOf } from "../model/labels.ts";
import { type Pod, podPath, SURGED_LABEL } from "../model/pod.ts";
import type { ControllerOptions } from "./options.ts";
import type { TaskRunner } from "./task-runner.ts";

const SURGED = selectorOf({ [SURGED_LABEL]: "true" });
const RETRY_MS = 30 * SECOND_MS;

const troubleIdOf = (key: string): string => `surge ${key}`;

/** Gives surged pods back to their ReplicaSets when their drains have ended. The pods' labels are all that it needs. */
export class SurgeCleaner {
  readonly #options: ControllerOptions;
  readonly #tasks: TaskRunner;
  readonly #triedMs = new Map<string, number>();
  readonly #failing = new Set<string>();

  constructor(options: ControllerOptions, tasks: TaskRunner) {
    this.#options = options;
    this.#tasks = tasks;
  }

  clean(isDraining: (node: string) => boolean): void {
    const { cluster, clock, observer, dryRun } = this.#options;
    if (dryRun) return;
    const left = [...cluster.state.boundPodsMatching(SURGED)].filter(
      ({ nodeName = "", deletionMs }) => deletionMs === undefined && !isDraining(nodeName),
    );
    for (const key of this.#triedMs.keys()) {
      if (left.some((pod) => pod.key === key)) continue;
      this.#triedMs.delete(key);
      if (this.#failing.delete(key)) observer.happened({ kind: "trouble-ended", id: troubleIdOf(key) });
    }
    for (const pod of left) {
      if (Math.abs(clock.now() - (this.#triedMs.get(pod.key) ?? -Infinity)) < RETRY_MS) continue;
      this.#triedMs.set(pod.key, clock.now());
      void this.#tasks.spawn(() => this.#giveBack(pod));
    }
  }

  async #giveBack(pod: Pod): Promise<void> {
    const { cluster, observer } = this.#options;
    const outcome = await cluster.setSurged(pod, false, this.#tasks.signal);
    if (outcome.kind !== "failed" || !this.#triedMs.has(pod.key)) return;
    this.#failing.add(pod.key);
    const message = `Pod ${podPath(pod)} runs beside its replacement, and cannot be given back to its ReplicaSet: ${outcome.message}`;
    observer.happened({ kind: "trouble", id: troubleIdOf(pod.key), reason: "SurgeLeftOver", message });
  }
}
