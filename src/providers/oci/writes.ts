/** Each write starts from a reading made for it. */
import { SECOND_MS } from "../../model/duration.ts";
import type { Outcome } from "../../model/group.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Resize } from "../../ports/provider.ts";
import {
  refuseGrow,
  refuseRemove,
  refuseTrim,
  removable,
  type Reading as Sizes,
  unknownGroup,
} from "../shared/guards.ts";
import { ACCEPTED, attempt, attemptEach, type CloudFault, refused } from "../shared/outcome.ts";
import { withRepeats } from "../shared/repeat.ts";
import type { Writes } from "../shared/writes.ts";
import { faultOf } from "./api.ts";
import type { Readings } from "./readings.ts";
import type { Reading, TrackedPool } from "./tracked-pool.ts";

const BUSY_PAUSE_MS = 3 * SECOND_MS;
const BUSY_TRIES = 4;
const ETAG_TRIES = 3;
const BUSY: Outcome = { kind: "throttled", retryAfterMs: 15 * SECOND_MS };

/** OCI answers 404 for a missing right, so as not to reveal what exists. The pool was read a moment ago. */
function writeFaultOf(error: unknown): CloudFault {
  const fault = faultOf(error);
  return fault.code === "NotAuthorizedOrNotFound" ? { ...fault, status: 403 } : fault;
}

type Write = (pool: TrackedPool, reading: Reading, sizes: Sizes) => Promise<Outcome>;

export function poolWrites(readings: Readings, clock: Clock): Writes {
  function fromFreshReading(id: string, signal: AbortSignal, write: Write): Promise<Outcome> {
    return attempt(async () => {
      const entry = readings.get(id);
      if (!entry) return unknownGroup(id);
      const { bounds } = entry.listing;
      if (typeof bounds === "string") return refused("invalid", bounds);
      // Whatever comes of it, the next scan must see what this call saw.
      entry.dueMs = Number.NEGATIVE_INFINITY;
      const reading = await entry.pool.read(signal);
      return write(entry.pool, reading, { id, ...bounds, target: reading.size, instances: reading.members });
    }, writeFaultOf);
  }

  /** The etag also changes with a machine's state, so a mismatch calls for another look, not yet for a refusal. */
  async function resize(
    id: string,
    size: Resize,
    signal: AbortSignal,
    refuse: (sizes: Sizes, reading: Reading) => Outcome | undefined,
    triesLeft = ETAG_TRIES,
  ): Promise<Outcome> {
    return fromFreshReading(id, signal, async (pool, reading, sizes) => {
      const refusal = refuse(sizes, reading);
      if (refusal) return refusal;
      if (reading.behind) return BUSY;
      try {
        await pool.resize(reading, size.to, signal);
        return ACCEPTED;
      } catch (error) {
        const { status } = faultOf(error);
        if (status === 412 && triesLeft > 1) return resize(id, size, signal, refuse, triesLeft - 1);
        if (status === 409) return BUSY;
        throw error;
      }
    });
  }

  /** A conflict means that the machine is going already or that the pool is busy. Only a reading tells which. */
  async function removeOne(
    pool: TrackedPool,
    first: Reading,
    instanceId: string,
    signal: AbortSignal,
  ): Promise<Outcome> {
    let reading = first;
    for (let tries = 1; ; tries++) {
      try {
        await pool.remove(reading, instanceId, signal);
        return ACCEPTED;
      } catch (error) {
        const { status } = faultOf(error);
        if (status !== 409 && status !== 404) throw error;
        if (status === 409) await clock.sleep(BUSY_PAUSE_MS, signal);
        reading = await pool.read(signal);
        if (removable({ instances: reading.members }, [instanceId]).length === 0) return ACCEPTED;
        if (status === 404) throw error;
        if (tries === BUSY_TRIES) return BUSY;
      }
    }
  }

  return {
    grow: withRepeats((id, size, signal) => resize(id, size, signal, (sizes) => refuseGrow(sizes, size)), clock),

    trim: (id, size, signal) =>
      resize(id, size, signal, (sizes, { shortfall, members }) => {
        // A deletion lowers the size some time after it shows, so the two could add up.
        const deleting = members.some(({ state }) => state === "deleting");
        return refuseTrim(sizes, size, shortfall?.launching) ?? (deleting ? BUSY : undefined);
      }),

    remove: (id, instanceIds, signal) =>
      fromFreshReading(id, signal, async (pool, reading, sizes) => {
        const victims = removable(sizes, instanceIds);
        const refusal = refuseRemove(sizes, victims);
        return refusal ?? attemptEach(victims, (victim) => removeOne(pool, reading, victim.id, signal), writeFaultOf);
      }),
  };
}
