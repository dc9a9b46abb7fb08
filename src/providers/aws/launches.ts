import type { Activity, AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { SECOND_MS } from "../../model/duration.ts";
import type { LaunchFailure } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { TtlCache } from "../shared/cache.ts";
import { type Reading, shortfallOf } from "../shared/guards.ts";
import { launchFailure } from "../shared/outcome.ts";
import { READ_LAG_MS } from "../shared/own-writes.ts";
import type { AutoScaling } from "./autoscaling.ts";
import { isDenial } from "./errors.ts";
import { suspensionsOf } from "./suspensions.ts";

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

/** A launch "from warm pool" fills the group, but one into it does not. */
const isLaunch = ({ Description = "" }: Activity): boolean =>
  Description.startsWith("Launching") && !Description.includes("into warm pool");
const hasFailed = ({ StatusCode }: Activity): boolean => StatusCode === "Failed" || StatusCode === "Cancelled";

function failureOf({ StatusCode, StatusMessage, Description = "" }: Activity): LaunchFailure {
  const message = StatusMessage ?? Description;
  const [, kind, code] = CAUSES.find(([pattern]) => pattern.test(message)) ?? [];
  return kind && code ? { kind, code, message } : launchFailure(`Launch${StatusCode}`, message);
}

export function suspendedLaunch(asg: AutoScalingGroup): LaunchFailure | undefined {
  if (!suspensionsOf(asg).includes("Launch")) return undefined;
  return { kind: "other", code: "LaunchSuspended", message: "the group's Launch process is suspended" };
}

const hasShortfall = (group: Reading): boolean => shortfallOf(group) > 0;

/** A failed launch leaves no instance, so it and a launch in flight show only in the group's scaling activities. */
export class Launches {
  readonly #context: ProviderContext;
  readonly #api: AutoScaling;
  readonly #latest: TtlCache<readonly Activity[]>;
  /** By group: failures before this belong to an earlier shortfall. */
  #sinceMs = new Map<string, number>();
  #deniedUntilMs: number | undefined;

  constructor(context: ProviderContext, api: AutoScaling) {
    this.#context = context;
    this.#api = api;
    this.#latest = new TtlCache(context.clock, { ttlMs: ACTIVITIES_TTL_MS, keepOnError: true });
  }

  /** Call it with each listing, made at `readMs`. */
  track(groups: readonly Reading[], readMs: number): void {
    const startOf = (group: Reading): number => (hasShortfall(group) && this.#sinceMs.get(group.id)) || readMs;
    this.#sinceMs = new Map(groups.map((group) => [group.id, startOf(group)]));
    this.#latest.retain(groups.filter(hasShortfall).map(({ id }) => id));
  }

  grown(name: string, atMs: number): void {
    this.#sinceMs.set(name, atMs);
    this.#latest.delete(name);
  }

  /** Why the group's `shortfall` is not being filled, as far as AWS says. */
  async failure(asg: AutoScalingGroup, shortfall: number, signal: AbortSignal): Promise<LaunchFailure | undefined> {
    const name = asg.AutoScalingGroupName ?? "";
    // Without the activities, the provision timeout still catches the failure.
    const launches = await this.#latest.get(name, () => this.#read(name, signal)).catch(() => []);
    const failed = launches.find(hasFailed);
    if (!failed || !(Number(failed.StartTime) >= (this.#sinceMs.get(name) ?? Number.POSITIVE_INFINITY)))
      return undefined;
    // After a failure in one zone or of one type, AWS tries the next.
    return this.#unlisted(asg, launches) >= shortfall ? undefined : failureOf(failed);
  }

  /** False when AWS may not be asked. */
  async inFlight(asg: AutoScalingGroup, signal: AbortSignal): Promise<boolean> {
    return this.#unlisted(asg, await this.#read(asg.AutoScalingGroupName ?? "", signal)) > 0;
  }

  /** How many instances that `asg` does not list are being launched, or just were. */
  #unlisted(asg: AutoScalingGroup, launches: readonly Activity[]): number {
    const members = asg.Instances?.filter(({ LifecycleState }) => !LifecycleState?.startsWith("Warmed"));
    const listed = new Set(members?.map(({ InstanceId }) => InstanceId));
    return launches.filter((launch) => {
      if (hasFailed(launch) || listed.has(/\bi-[0-9a-f]+/.exec(launch.Description ?? "")?.[0])) return false;
      return launch.StatusCode !== "Successful" || this.#context.clock.now() - Number(launch.StartTime) < READ_LAG_MS;
    }).length;
  }

  /** The latest launches, newest first. */
  async #read(name: string, signal: AbortSignal): Promise<Activity[]> {
    const { clock, log } = this.#context;
    if (clock.now() < (this.#deniedUntilMs ?? 0)) return [];
    try {
      return (await this.#api.activities(name, signal)).filter(isLaunch);
    } catch (error) {
      if (!isDenial(error)) throw error;
      if (this.#deniedUntilMs === undefined) {
        log.warn("autoscaling:DescribeScalingActivities is denied, so a failed launch shows only when it times out.");
      }
      this.#deniedUntilMs = clock.now() + DENIED_RETRY_MS;
      return [];
    }
  }
}
