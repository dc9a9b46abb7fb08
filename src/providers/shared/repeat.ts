import { SECOND_MS } from "../../model/duration.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Provider } from "../../ports/provider.ts";

const PAUSES_MS = [SECOND_MS, 3 * SECOND_MS];

/**
 * Repeats an increase whose outcome is unknown, so that a passing server error costs seconds and not a back-off.
 * It is only for clouds that apply a repeat once: the call sets an absolute size, or carries a request id.
 */
export function withRepeats(grow: Provider["grow"], clock: Clock): Provider["grow"] {
  return async (group, size, signal) => {
    const first = await grow(group, size, signal);
    if (first.kind !== "unknown") return first;
    for (const pauseMs of PAUSES_MS) {
      await clock.sleep(pauseMs, signal).catch(() => {});
      if (signal.aborted) break;
      const repeat = await grow(group, size, signal);
      if (repeat.kind === "accepted") return repeat;
      // A refusal of the repeat does not prove that the first call changed nothing.
      if (repeat.kind !== "unknown") break;
    }
    return first;
  };
}
