import type { Activity, AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { SECOND_MS } from "../../model/duration.ts";
import type { LaunchFailure } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { TtlCache } from "../shared/cache.ts";
import { liveInstances, type Reading } from "../shared/guards.ts";
import { launchFailure } from "../shared/outcome.ts";
import { READ_LAG_MS } from "../shared/own-writes.ts";
import type { AutoScaling } from "./autoscaling.ts";
import { isDenial } from "./errors.ts";

const ACTIVITIES_TTL_MS = 5 * SECOND_MS;
const DENIED_RETRY_MS = 600 * SECOND_MS;

/** An activity gives its cause only as free text, which does not always hold EC2's code. */
const CAUSES: readonly [RegExp, LaunchFailure["kind"], string][] = [
  [/InsufficientFreeAddresses|not enough free addresses/i, "other", "InsufficientFreeAddressesInSubnet"],
  [/VcpuLimitExceeded|vCPU limit/i, "quota", "VcpuLimitExceeded"],
  [/MaxSpotInstanceCountExceeded|Max spot instance count/i, "quota", "MaxSpotInstanceCountExceeded"],
  [/SpotMaxPriceTooLow|lower than the minimum required/i, "capacity", "SpotMaxPriceTooLow"],
  [/UnfulfillableCapacity/i, "capacity", "UnfulfillableCapacity"],
  [/InsufficientInstanceCapacity|not have sufficient|no Spot capacity/i, "capacity", "InsufficientInstanceCapacity"],
];

const isLaunch = ({ Description = "" }: Activity): boolean => Description.startsWith("Launching");
const hasFailed = ({ StatusCode }: Activity): boolean => StatusCode === "Failed" || StatusCode === "Cancelled";

function failureOf({ StatusCode, StatusMessage, Description = "" }: Activity): LaunchFailure {
  const message = StatusMessage ?? Description;
  const [, kind, code] = CAUSES.find(([pattern]) => pattern.test(message)) ?? [];
  return kind && code ? { kind, code, message } : launchFailure(`Launch${StatusCode}`, message);
}

export function suspendedLaunch(asg: AutoScalingGroup): LaunchFailure | undefined {
  if (!asg.SuspendedProcesses?.some(({ ProcessName }) => ProcessName === "Launch")) return undefined;
  return { kind: "other", code: "LaunchSuspended", message: "the group's Launch process is suspended" };
}

export const hasShortfall = ({ target, instances }: Reading): boolean => target > liveInstances(instances).length;

/** A failed launch leaves no instance, so it and a launch in flight show only in the group's scaling activities. */
export class Launches {
  readonly #context: ProviderContext;
  readonly #api: AutoScaling;
  readonly #latestFailures: TtlCache<Activity | undefined>;
  /** By group: failures before this belong to an earlier shortfall. */
  #sinceMs = new Map<string, number>();
  #deniedUntilMs: number | undefined;

  constructor(context: ProviderContext, api: AutoScaling) {
    this.#context = context;
    this.#api = api;
    this.#latestFailures = new TtlCache(context.clock, { ttlMs: ACTIVITIES_TTL_MS, keepOnError: true });
  }

  /** Call it with each listing, made at `readMs`. */
  track(groups: readonly Reading[], readMs: number): void {
    const startOf = (group: Reading): number => (hasShortfall(group) && this.#sinceMs.get(group.id)) || readMs;
    this.#sinceMs = new Map(groups.map((group) => [group.id, startOf(group)]));
    this.#latestFailures.retain(groups.filter(hasShortfall).map(({ id }) => id));
  }

  grown(name: string, atMs: number): void {
    this.#sinceMs.set(name, atMs);
    this.#latestFailures.delete(name);
  }

  /** Why the group's shortfall is not being filled, as far as AWS says. */
  async failure(name: string, signal: AbortSignal): Promise<LaunchFailure | undefined> {
    const load = async () => (await this.#read(name, signal))?.filter(isLaunch).find(hasFailed);
    // Without the activities, the provision timeout still catches the failure.
    const failed = await this.#latestFailures.get(name, load).catch(() => undefined);
    const recent = failed && Number(failed.StartTime) >= (this.#sinceMs.get(name) ?? Number.POSITIVE_INFINITY);
    return recent ? failureOf(failed) : undefined;
  }

  /** Whether an instance that `asg` does not list is being launched, or just was. False when AWS may not be asked. */
  async inFlight(asg: AutoScalingGroup, signal: AbortSignal): Promise<boolean> {
    const listed = new Set(asg.Instances?.map(({ InstanceId }) => InstanceId));
    const activities = (await this.#read(asg.AutoScalingGroupName ?? "", signal)) ?? [];
    return activities.some((activity) => {
      const instanceId = /\bi-[0-9a-f]+/.exec(activity.Description ?? "")?.[0];
      if (!isLaunch(activity) || hasFailed(activity) || listed.has(instanceId)) return false;
      const ageMs = this.#context.clock.now() - Number(activity.StartTime);
      return activity.StatusCode !== "Successful" || ageMs < READ_LAG_MS;
    });
  }

  async #read(name: string, signal: AbortSignal): Promise<Activity[] | undefined> {
    const { clock, log } = this.#context;
    if (clock.now() < (this.#deniedUntilMs ?? 0)) return undefined;
    try {
      return await this.#api.activities(name, signal);
    } catch (error) {
      if (!isDenial(error)) throw error;
      if (this.#deniedUntilMs === undefined) {
        log.warn("autoscaling:DescribeScalingActivities is denied, so a failed launch shows only when it times out.");
      }
      this.#deniedUntilMs = clock.now() + DENIED_RETRY_MS;
      return undefined;
    }
  }
}
