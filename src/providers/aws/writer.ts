import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import type { Outcome } from "../../model/group.ts";
import type { Clock } from "../../ports/clock.ts";
import { attempt, attemptEach, outcomeOfError, refused } from "../shared/outcome.ts";
import type { Change, OwnWrites } from "../shared/own-writes.ts";
import type { FreshReading, Writer } from "../shared/writes.ts";
import type { AutoScaling } from "./autoscaling.ts";
import type { Catalog } from "./catalog.ts";
import type { AwsConfig } from "./config.ts";
import { faultOf } from "./errors.ts";
import type { Inventory } from "./inventory.ts";
import { type Launches, suspendedLaunch } from "./launches.ts";
import { modelOf } from "./marks.ts";
import { type AsgReading, readingOf, withOwnWrites } from "./reading.ts";
import { missingSuspensions } from "./suspensions.ts";
import { readWeights } from "./weights.ts";

export interface AwsParts {
  readonly api: AutoScaling;
  readonly catalog: Catalog;
  readonly config: AwsConfig;
  readonly inventory: Inventory;
  readonly launches: Launches;
  /** In capacity units, as AWS counts. */
  readonly ownWrites: OwnWrites;
  readonly clock: Clock;
}

type Fresh = AsgReading & FreshReading & { readonly asg: AutoScalingGroup };

/** The group in nodes, as it is once Bellows's recent writes show. */
export async function readGroup(read: AutoScalingGroup, { catalog, config, ownWrites }: AwsParts): Promise<Fresh> {
  const asg = withOwnWrites(read, ownWrites);
  const stated = config.named.get(asg.AutoScalingGroupName ?? "");
  return { ...readingOf(asg, await readWeights(asg, catalog), stated), asg, lagging: asg !== read };
}

export function asgWriter(parts: AwsParts): Writer<Fresh> {
  const { api, inventory, launches, ownWrites, clock } = parts;
  const send = (name: string, change: Change, call: () => Promise<void>): Promise<Outcome> =>
    ownWrites.send(name, change, () => attempt(call, faultOf));

  /** Creating a copy takes two calls, and its model may suspend more later. */
  async function followModel(name: string, asg: AutoScalingGroup, signal: AbortSignal): Promise<void> {
    const modelName = modelOf(asg);
    if (modelName === undefined) return;
    await api.suspend(name, missingSuspensions(await inventory.read(modelName, signal), asg), signal);
  }

  return {
    async readAfresh(name, signal) {
      const read = await inventory.read(name, signal);
      return read && readGroup(read, parts);
    },

    isLaunching: ({ asg }, signal) => launches.inFlight(asg, signal),

    async resize({ id, asg, desiredFor }, size, signal) {
      const grows = size.to > size.from;
      const suspended = grows && suspendedLaunch(asg);
      if (suspended) return refused("invalid", suspended.message);
      if (grows) await followModel(id, asg, signal);
      const to = Math.max(asg.MinSize ?? 0, Math.min(asg.MaxSize ?? 0, desiredFor(size.to)));
      const startMs = clock.now();
      const outcome = await send(id, { from: asg.DesiredCapacity ?? 0, to }, () => api.setDesired(id, to, signal));
      if (grows && (outcome.kind === "accepted" || outcome.kind === "unknown")) launches.grown(id, startMs);
      return outcome;
    },

    remove({ id: name, asg, weights }, victims, signal) {
      let desired = asg.DesiredCapacity ?? 0;
      const ids = new Set(victims.map(({ id }) => id));
      const instances = (asg.Instances ?? []).filter(({ InstanceId = "" }) => ids.has(InstanceId));
      return attemptEach(instances, async (instance) => {
        const [id, weight] = [instance.InstanceId ?? "", weights.of(instance)];
        // After an overshoot, the desired capacity may be too low to take the weight off. Raising it launches
        // nothing while the other machines cover the minimum.
        const to = Math.min((asg.MinSize ?? 0) + weight, asg.MaxSize ?? 0);
        if (desired < to) {
          const raised = await send(name, { from: desired, to }, () => api.setDesired(name, to, signal));
          if (raised.kind !== "accepted") return raised;
          desired = to;
        }
        const change = { from: desired, to: (desired -= weight), removed: [id] };
        return send(name, change, () => api.terminate(id, signal));
      });
    },

    outcomeOf: (error) => outcomeOfError(error, faultOf),
  };
}
