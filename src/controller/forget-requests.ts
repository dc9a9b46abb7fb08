import { SECOND_MS } from "../model/duration.ts";
import { labelOf } from "../model/labels.ts";
import { FORGET_ANNOTATION } from "../model/prediction.ts";
import type { ControllerOptions } from "./options.ts";
import type { TaskRunner } from "./task-runner.ts";

const POLL_MS = 20 * SECOND_MS;

/** Serves the annotation by which an operator has learned facts dropped, and clears it. Runs until aborted. */
export async function serveForgetRequests(
  { cluster, clock, log }: ControllerOptions,
  tasks: TaskRunner,
  knownGroups: () => string[],
): Promise<never> {
  const { signal } = tasks;
  for (;;) {
    await clock.sleep(POLL_MS, signal);
    // A ConfigMap that cannot be read is told of by its writers.
    const status = await cluster.readStatus(signal).catch(() => undefined);
    const names = (labelOf(status?.annotations ?? {}, FORGET_ANNOTATION) ?? "").split(/[\s,]+/).filter(Boolean);
    if (names.length === 0) continue;
    // It is cleared first, since forgetting at every poll would lift every limit on trials.
    const cleared = await cluster.writeStatus({ annotations: { [FORGET_ANNOTATION]: "" }, data: {} }, signal);
    if (cleared.kind !== "done") continue;
    const known = knownGroups();
    const groups = known.filter((id) => names.includes(id) || names.includes("*"));
    const unknown = names.filter((name) => name !== "*" && !known.includes(name));
    if (unknown.length > 0) log.warn(`Annotation ${FORGET_ANNOTATION}: there is no group ${unknown.join(", ")}.`);
    if (groups.length > 0) log.info(`Forgetting what was learned of ${groups.join(", ")}, as asked.`);
    tasks.send({ kind: "forget-requested", groups });
  }
}
