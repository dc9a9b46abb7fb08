import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { labelOf } from "../../model/labels.ts";
import type { AutoScaling } from "./autoscaling.ts";
import type { AwsConfig } from "./config.ts";
import { MODEL_TAG, modelOf } from "./marks.ts";
import { tagsOf } from "./reading.ts";

/** Finds the groups that Bellows manages: the named, the tagged, and its own copies of either. */
export class Inventory {
  readonly #api: AutoScaling;
  readonly #config: AwsConfig;
  readonly #withCopies: boolean;
  /** The named groups, and those that the last listing discovered. */
  #models: ReadonlySet<string>;

  constructor(api: AutoScaling, config: AwsConfig, withCopies: boolean) {
    this.#api = api;
    this.#config = config;
    this.#withCopies = withCopies;
    this.#models = new Set(config.named.keys());
  }

  /** By name. A named group that AWS does not list is undefined. */
  async list(signal: AbortSignal): Promise<Map<string, AutoScalingGroup | undefined>> {
    const groups = new Map<string, AutoScalingGroup | undefined>();
    const add = (found: AutoScalingGroup[]): void => {
      for (const asg of found) if (this.#manages(asg)) groups.set(asg.AutoScalingGroupName ?? "", asg);
    };
    add(await this.#api.groupsTagged(this.#config.wantedTags, signal));
    const unseen = [...this.#config.named.keys()].filter((name) => !groups.has(name));
    for (const name of unseen) groups.set(name, undefined);
    add(await this.#api.groupsNamed(unseen, signal));
    this.#models = new Set(groups.keys());
    if (this.#withCopies) add(await this.#api.groupsTagged([[MODEL_TAG, ""]], signal));
    return groups;
  }

  /** A fresh description, if the group exists and is managed. */
  async read(name: string, signal: AbortSignal): Promise<AutoScalingGroup | undefined> {
    const found = await this.#api.groupsNamed([name], signal);
    return found.find((asg) => asg.AutoScalingGroupName === name && this.#manages(asg));
  }

  // The tags are checked here too, since AWS's filters take wildcards and two on `tag-key` might mean either.
  #manages(asg: AutoScalingGroup): boolean {
    const { named, wantedTags } = this.#config;
    const tags = tagsOf(asg);
    const has = ([key, value]: readonly [string, string]): boolean =>
      value === "" ? labelOf(tags, key) !== undefined : tags[key] === value;
    if (named.has(asg.AutoScalingGroupName ?? "") || (wantedTags.length > 0 && wantedTags.every(has))) return true;
    return this.#withCopies && this.#models.has(modelOf(asg) ?? "");
  }
}
