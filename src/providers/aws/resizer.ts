import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Outcome } from "../../model/group.ts";
import type { Clock } from "../../ports/clock.ts";
import type { Resize } from "../../ports/provider.ts";
import { refuseGrow, refuseRemove, refuseTrim, removable, unknownGroup } from "../shared/guards.ts";
import { attempt, attemptEach, refused } from "../shared/outcome.ts";
import { laggingRefusal, type OwnWrites } from "../shared/own-writes.ts";
import type { AutoScaling } from "./autoscaling.ts";
import type { AwsConfig } from "./config.ts";
import { faultOf } from "./errors.ts";
import type { Inventory } from "./inventory.ts";
import { type Launches, suspendedLaunch } from "./launches.ts";
import { type AsgReading, readingOf, weightOf, withOwnWrites } from "./reading.ts";

export interface ResizerParts {
  readonly api: AutoScaling;
  readonly config: AwsConfig;
  readonly inventory: Inventory;
  readonly launches: Launches;
  readonly ownWrites: OwnWrites;
  readonly clock: Clock;
}

interface Fresh {
  /** With Bellows's own recent writes applied. */
  readonly asg: AutoScalingGroup;
  readonly reading: AsgReading;
  /** AWS did not show those writes yet. */
  readonly lagging: boolean;
}

/** The three writes to a group, each from a reading made for it. */
export class Resizer {
  readonly #parts: ResizerParts;

  constructor(parts: ResizerParts) {
    this.#parts = parts;
  }

  grow(name: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#fromFreshReading(name, signal, async (fresh) => {
      const suspended = suspendedLaunch(fresh.asg);
      const refusal = refuseGrow(fresh.reading, size) ?? (suspended && refused("invalid", suspended.message));
      if (refusal) return refusal;
      const startMs = this.#parts.clock.now();
      const outcome = await this.#setSize(fresh, size.to, signal);
      if (outcome.kind === "accepted" || outcome.kind === "unknown") this.#parts.launches.grown(name, startMs);
      return outcome;
    });
  }

  trim(name: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#fromFreshReading(name, signal, async (fresh) => {
      // The activities are read last, since they tell of an instance before the group lists it.
      const refusal =
        refuseTrim(fresh.reading, size) ??
        refuseTrim(fresh.reading, size, await this.#parts.launches.inFlight(fresh.asg, signal));
      return refusal ?? this.#setSize(fresh, size.to, signal);
    });
  }

  remove(name: string, instanceIds: readonly string[], signal: AbortSignal): Promise<Outcome> {
    const { api, ownWrites } = this.#parts;
    return this.#fromFreshReading(name, signal, async ({ asg, reading }) => {
      const victims = removable(reading, instanceIds);
      const refusal = refuseRemove(reading, victims);
      if (refusal) return refusal;
      if (ownWrites.mayHaveRemoved(name, victims)) return laggingRefusal(name);
      let desired = asg.DesiredCapacity ?? 0;
      return attemptEach(victims, ({ id }) => {
        const from = desired;
        desired -= weightOf(asg.Instances?.find(({ InstanceId }) => InstanceId === id));
        return this.#send(name, { from, to: desired }, [id], () => api.terminate(id, signal));
      });
    });
  }

  #fromFreshReading(name: string, signal: AbortSignal, write: (fresh: Fresh) => Promise<Outcome>): Promise<Outcome> {
    const { inventory, ownWrites, config } = this.#parts;
    return attempt(async () => {
      const read = await inventory.read(name, signal);
      if (!read) return unknownGroup(name);
      const asg = withOwnWrites(read, ownWrites);
      return write({ asg, reading: readingOf(asg, config.named.get(name)), lagging: asg !== read });
    }, faultOf);
  }

  async #setSize({ asg, reading, lagging }: Fresh, nodes: number, signal: AbortSignal): Promise<Outcome> {
    const { api, ownWrites } = this.#parts;
    const to = Math.max(asg.MinSize ?? 0, Math.min(asg.MaxSize ?? 0, reading.desiredFor(nodes)));
    const from = asg.DesiredCapacity ?? 0;
    // Sizes are absolute, so a smaller one would undo an increase that landed unseen.
    const undoes = (earlier: Resize): boolean => earlier.from === from && earlier.to > Math.max(from, to);
    if (lagging || ownWrites.inDoubt(reading.id).some(undoes)) return laggingRefusal(reading.id);
    return this.#send(reading.id, { from, to }, [], () => api.setDesired(reading.id, to, signal));
  }

  async #send(name: string, size: Resize, removed: string[], call: () => Promise<void>): Promise<Outcome> {
    const outcome = await attempt(call, faultOf);
    if (outcome.kind === "accepted") this.#parts.ownWrites.record(name, size, removed);
    if (outcome.kind === "unknown") this.#parts.ownWrites.recordDoubt(name, size, removed);
    return outcome;
  }
}
