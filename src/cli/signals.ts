import { SECOND_MS } from "../model/duration.ts";
import type { Log } from "../ports/log.ts";

const STOP_SIGNALS = ["SIGTERM", "SIGINT", "SIGQUIT"] as const;
// Well within the 30 seconds that a pod has by default.
const LONGEST_STOP_MS = 10 * SECOND_MS;

/** Aborts at the first signal that asks the process to stop. A second one ends it the usual way. */
export function stopSignal(log: Log): AbortSignal {
  const stop = new AbortController();
  const onSignal = (name: NodeJS.Signals): void => {
    for (const other of STOP_SIGNALS) process.off(other, onSignal);
    log.info(`Stopping on ${name}.`);
    stop.abort();
  };
  for (const name of STOP_SIGNALS) process.on(name, onSignal);
  return stop.signal;
}

/** Waits for work that the signal ends. It takes the abort's own rejection as an end, and outwaits no hung call. */
export function untilStopped(work: Promise<unknown>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const giveUpSoon = (): void => void setTimeout(resolve, LONGEST_STOP_MS);
    if (signal.aborted) giveUpSoon();
    else signal.addEventListener("abort", giveUpSoon, { once: true });
    work.then(
      () => resolve(),
      (error: unknown) => (signal.aborted ? resolve() : reject(error)),
    );
  });
}
