import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import { messageOf } from "../model/errors.ts";
import { type GroupManagement, writeToCloud } from "./cloud-writer.ts";
import type { ControllerOptions } from "./options.ts";
import type { TaskRunner } from "./task-runner.ts";
import { Wakeup } from "./wakeup.ts";

/** Prices load in the background, so the first answers are soon out of date. */
const FIRST_REFRESH_MS = 15 * SECOND_MS;
const LONGEST_REFRESH_MS = HOUR_MS;
const PATIENCE_MS = 5 * SECOND_MS;
const RETRY_MS = MINUTE_MS;

/** The controller's side of node auto-provisioning: it lists the machine types, and creates and deletes groups. */
export class GroupManager {
  readonly #options: ControllerOptions;

  constructor(options: ControllerOptions) {
    this.#options = options;
  }

  /** Lists the machine types, now and then. It waits a moment for the first answer, which pending pods may need. */
  async start(tasks: TaskRunner): Promise<void> {
    const { signal } = tasks;
    const { provider, settings, clock, log } = this.#options;
    const { enabled, modelGroup } = settings().batch.autoprovisioning;
    const { factory } = provider;
    if (!enabled || !factory) return;
    const answered = new Wakeup(clock);
    void tasks.spawn(async () => {
      for (let refreshMs = FIRST_REFRESH_MS; ; refreshMs = Math.min(2 * refreshMs, LONGEST_REFRESH_MS)) {
        try {
          tasks.send({ kind: "machine-types-listed", machineTypes: await factory.machineTypes(modelGroup, signal) });
        } catch (error) {
          signal.throwIfAborted();
          log.warn(`Cannot list the machine types for copies of ${modelGroup}: ${messageOf(error)}`);
          refreshMs = Math.min(refreshMs, RETRY_MS);
        }
        answered.ringBy(clock.now());
        await clock.sleep(refreshMs, signal);
      }
    });
    await answered.wait(PATIENCE_MS, signal);
  }

  async perform(action: GroupManagement, tasks: TaskRunner): Promise<void> {
    const { provider, observer } = this.#options;
    const outcome = await writeToCloud(provider, action, tasks.signal);
    if (action.kind === "create-group")
      tasks.send({ kind: "creation-answered", machineType: action.machineType, outcome });
    observer.happened({ kind: "managed-group", action, outcome });
  }
}
