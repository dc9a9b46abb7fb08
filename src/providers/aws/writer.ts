import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Outcome } from "../../model/group.ts";
import type { Clock } from "../../ports/clock.ts";
import { attempt, attemptEach, outcomeOfError, refused } from "../shared/outcome.ts";
import type { Change, OwnWrites } from "../shared/own-writes.ts";
import type { FreshReading, Writer } from "../shared/writes.ts";
import type { AutoScaling } from "./autoscaling.ts";
import type { AwsConfig } from "./config.ts";
import { faultOf } from "./errors.ts";
import type { Inventory } from "./inventory.ts";
import { type Launches, suspendedLaunch } from "./launches.ts";
import { type AsgReading, readingOf, weightOf, withOwnWrites } from "./reading.ts";

export interface AwsParts {
  readonly api: AutoScaling;
  readonly config: AwsConfig;
  readonly inventory: Inventory;
  readonly launches: Launches;
  /** In capacity units, as AWS counts. */
  readonly ownWrites: OwnWrites;
  readonly clock: Clock;
}

type Fresh = AsgReading & FreshReading & { readonly asg: AutoScalingGroup };

export function asgWriter({ api, config, inventory, launches, ownWrites, clock }: AwsParts): Writer<Fresh> {
  const send = (name: string, change: Change, call: () => Promise<void>): Promise<Outcome> =>
    ownWrites.send(name, change, () => attempt(call, faultOf));

  return {
    async readAfresh(name, signal) {
      const read = await inventory.read(name, signal);
      if (!read) return undefined;
      const asg = withOwnWrites(read, ownWrites);
      return { ...readingOf(asg, config.named.get(name)), asg, lagging: asg !== read };
    },

    isLaunching: ({ asg }, signal) => launches.inFlight(asg, signal),

    async resize({ id, asg, desiredFor }, size, signal) {
      const grows = size.to > size.from;
      const suspended = grows && suspendedLaunch(asg);
      if (suspended) return refused("invalid", suspended.message);
      const to = Math.max(asg.MinSize ?? 0, Math.min(asg.MaxSize ?? 0, desiredFor(size.to)));
      const startMs = clock.now();
      const outcome = await send(id, { from: asg.DesiredCapacity ?? 0, to }, () => api.setDesired(id, to, signal));
      if (grows && (outcome.kind === "accepted" || outcome.kind === "unknown")) launches.grown(id, startMs);
      return outcome;
    },

    remove({ id: name, asg }, victims, signal) {
      let desired = asg.DesiredCapacity ?? 0;
      return attemptEach(victims, ({ id }) => {
        const from = desired;
        desired -= weightOf(asg.Instances?.find(({ InstanceId }) => InstanceId === id));
        return send(name, { from, to: desired, removed: [id] }, () => api.terminate(id, signal));
      });
    },

    outcomeOf: (error) => outcomeOfError(error, faultOf),
  };
}
