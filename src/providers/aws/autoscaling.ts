import {
  type Activity,
  AutoScalingClient,
  type AutoScalingGroup,
  CreateAutoScalingGroupCommand,
  type CreateAutoScalingGroupType,
  DeleteAutoScalingGroupCommand,
  DescribeAutoScalingGroupsCommand,
  DescribeInstanceRefreshesCommand,
  DescribeLaunchConfigurationsCommand,
  DescribeScalingActivitiesCommand,
  type Filter,
  SetDesiredCapacityCommand,
  SuspendProcessesCommand,
  TerminateInstanceInAutoScalingGroupCommand,
} from "@aws-sdk/client-auto-scaling";
import { HOUR_MS } from "../../model/duration.ts";
import type { Clock } from "../../ports/clock.ts";
import { allPages, batches, mapLimited } from "../shared/batch.ts";
import { ThrottledError } from "../shared/throttle.ts";
import { isDenial, isLasting } from "./errors.ts";
import type { Service } from "./service.ts";
import type { ClientSettings } from "./session.ts";
import { type LaunchSpec, volumeSizes } from "./specs.ts";

const PAGE_SIZE = 100;
const RETRY_PAUSE_MS = 200;
const REFRESH_UNDER_WAY = /^(Pending|InProgress|Baking|Cancelling|RollbackInProgress)$/;

/** The Auto Scaling API. Reads of groups are repeated after a passing fault; a write is sent once. */
export class AutoScaling {
  readonly #client: AutoScalingClient;
  readonly #service: Service;
  readonly #clock: Clock;
  readonly #readAttempts: number;

  constructor(settings: ClientSettings, service: Service, clock: Clock, readAttempts: number) {
    this.#client = new AutoScalingClient(settings);
    this.#service = service;
    this.#clock = clock;
    this.#readAttempts = readAttempts;
  }

  /** Unknown names are left out. No names make no call, which would list the whole account. */
  async groupsNamed(names: readonly string[], signal: AbortSignal): Promise<AutoScalingGroup[]> {
    const read = (batch: string[]) => this.#groups({ AutoScalingGroupNames: batch }, signal);
    return (await mapLimited(batches(names, PAGE_SIZE), 1, read)).flat();
  }

  /** The groups that have all these tags, where an empty value stands for any. */
  async groupsTagged(tags: readonly (readonly [string, string])[], signal: AbortSignal): Promise<AutoScalingGroup[]> {
    const filters = tags.map(([key, value]) =>
      value === "" ? { Name: "tag-key", Values: [key] } : { Name: `tag:${key}`, Values: [value] },
    );
    return filters.length === 0 ? [] : this.#groups({ Filters: filters }, signal);
  }

  /** The latest page of activities, newest first. */
  async activities(name: string, signal: AbortSignal): Promise<Activity[]> {
    const command = new DescribeScalingActivitiesCommand({ AutoScalingGroupName: name, MaxRecords: PAGE_SIZE });
    const send = this.#service.call("DescribeScalingActivities", signal, (http) => this.#client.send(command, http));
    return (await send).Activities ?? [];
  }

  /** Cluster Autoscaler's policies lack the right to list refreshes. Without it, one shows in its recent activities. */
  async isRefreshing(name: string): Promise<boolean> {
    try {
      const command = new DescribeInstanceRefreshesCommand({ AutoScalingGroupName: name, MaxRecords: 1 });
      const loss = "an instance refresh shows only in a group's activities";
      const reply = await this.#service.detail("DescribeInstanceRefreshes", loss, (http) =>
        this.#client.send(command, http),
      );
      return REFRESH_UNDER_WAY.test(reply.InstanceRefreshes?.[0]?.Status ?? "");
    } catch (error) {
      if (!isDenial(error)) throw error;
      const command = new DescribeScalingActivitiesCommand({ AutoScalingGroupName: name, MaxRecords: PAGE_SIZE });
      const loss = "outdated machines are left alone";
      const reply = await this.#service.detail("DescribeScalingActivities", loss, (http) =>
        this.#client.send(command, http),
      );
      return (reply.Activities ?? []).some(
        ({ Cause = "", StartTime }) =>
          /instance refresh/i.test(Cause) && this.#clock.now() - Number(StartTime) < HOUR_MS,
      );
    }
  }

  async launchConfiguration(name: string): Promise<LaunchSpec | undefined> {
    const command = new DescribeLaunchConfigurationsCommand({ LaunchConfigurationNames: [name] });
    const loss = "empty groups with launch configurations need tags to scale from zero";
    const reply = await this.#service.detail("DescribeLaunchConfigurations", loss, (http) =>
      this.#client.send(command, http),
    );
    const found = reply.LaunchConfigurations?.[0];
    return (
      found && {
        instanceType: found.InstanceType,
        imageId: found.ImageId,
        spot: Boolean(found.SpotPrice),
        volumesGib: volumeSizes(found.BlockDeviceMappings),
      }
    );
  }

  async setDesired(name: string, desired: number, signal: AbortSignal): Promise<void> {
    const input = { AutoScalingGroupName: name, DesiredCapacity: desired, HonorCooldown: false };
    const command = new SetDesiredCapacityCommand(input);
    await this.#service.call("SetDesiredCapacity", signal, (http) => this.#client.send(command, http));
  }

  async terminate(instanceId: string, signal: AbortSignal): Promise<void> {
    const input = { InstanceId: instanceId, ShouldDecrementDesiredCapacity: true };
    const command = new TerminateInstanceInAutoScalingGroupCommand(input);
    await this.#service.call("TerminateInstanceInAutoScalingGroup", signal, (http) => this.#client.send(command, http));
  }

  async create(definition: CreateAutoScalingGroupType, signal: AbortSignal): Promise<void> {
    const command = new CreateAutoScalingGroupCommand(definition);
    await this.#service.call("CreateAutoScalingGroup", signal, (http) => this.#client.send(command, http));
  }

  /** No processes make no call, which would suspend them all. */
  async suspend(name: string, processes: string[], signal: AbortSignal): Promise<void> {
    if (processes.length === 0) return;
    const command = new SuspendProcessesCommand({ AutoScalingGroupName: name, ScalingProcesses: processes });
    await this.#service.call("SuspendProcesses", signal, (http) => this.#client.send(command, http));
  }

  /** Without force, so AWS itself refuses while the group has or is launching an instance. */
  async delete(name: string, signal: AbortSignal): Promise<void> {
    const command = new DeleteAutoScalingGroupCommand({ AutoScalingGroupName: name, ForceDelete: false });
    await this.#service.call("DeleteAutoScalingGroup", signal, (http) => this.#client.send(command, http));
  }

  #groups(scope: { AutoScalingGroupNames: string[] } | { Filters: Filter[] }, signal: AbortSignal) {
    return allPages(async (token) => {
      const command = new DescribeAutoScalingGroupsCommand({ ...scope, MaxRecords: PAGE_SIZE, NextToken: token });
      const page = await this.#retrying(signal, () =>
        this.#service.call("DescribeAutoScalingGroups", signal, (http) => this.#client.send(command, http)),
      );
      return { items: page.AutoScalingGroups, next: page.NextToken };
    });
  }

  async #retrying<Result>(signal: AbortSignal, read: () => Promise<Result>): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await read();
      } catch (error) {
        if (attempt >= this.#readAttempts || error instanceof ThrottledError || isLasting(error)) throw error;
        await this.#clock.sleep(attempt * RETRY_PAUSE_MS, signal);
      }
    }
  }
}
