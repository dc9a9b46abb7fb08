import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { SECOND_MS } from "../../model/duration.ts";
import type { Group, NodeTemplate } from "../../model/group.ts";
import { Interner } from "../../model/intern.ts";
import { mapLimited } from "../shared/batch.ts";
import { shortfallOf, unreadGroup } from "../shared/guards.ts";
import { readBlueprint } from "./blueprint.ts";
import type { Catalog } from "./catalog.ts";
import { suspendedLaunch } from "./launches.ts";
import { modelOf } from "./marks.ts";
import { type AsgReading, readingOf, withOwnWrites } from "./reading.ts";
import { noTemplateWarning, templateOf } from "./template.ts";
import type { AwsParts } from "./writer.ts";

const IDLE_LISTING_MS = 30 * SECOND_MS;
const RENEWAL_PATIENCE_MS = 500;
const CONCURRENT_GROUPS = 6;

const isSettled = (reading: AsgReading): boolean =>
  shortfallOf(reading) === 0 && reading.instances.every(({ state }) => state === "running");

/** Reads all groups: at every call while any of them is changing, else twice a minute. */
export class GroupObserver {
  readonly #parts: AwsParts;
  readonly #catalog: Catalog;
  readonly #templates = new Interner<NodeTemplate>();
  #listing = new Map<string, AutoScalingGroup | undefined>();
  #relistMs = 0;
  #writeCount = 0;

  constructor(parts: AwsParts, catalog: Catalog) {
    this.#parts = parts;
    this.#catalog = catalog;
  }

  /** Makes the next `observe` ask AWS. */
  invalidate(): void {
    this.#writeCount++;
    this.#relistMs = 0;
  }

  lastSeen(name: string): AutoScalingGroup | undefined {
    return this.#listing.get(name);
  }

  async observe(signal: AbortSignal): Promise<readonly Group[]> {
    if (this.#parts.clock.now() >= this.#relistMs) await this.#relist(signal);
    await this.#renewBriefly();
    return mapLimited([...this.#listing], CONCURRENT_GROUPS, async ([name, asg]) =>
      asg
        ? this.#describe(asg, signal)
        : unreadGroup(name, `there is no Auto Scaling group of this name in ${this.#catalog.region}`),
    );
  }

  async #relist(signal: AbortSignal): Promise<void> {
    const { inventory, launches, ownWrites, clock } = this.#parts;
    const [readMs, writeCount] = [clock.now(), this.#writeCount];
    this.#listing = await inventory.list(signal);
    const readings = [...this.#listing.values()].flatMap((asg) => (asg ? this.#readingOf(asg) : []));
    launches.track(readings, readMs);
    const idle = writeCount === this.#writeCount && !ownWrites.any() && readings.every(isSettled);
    this.#relistMs = idle ? readMs + IDLE_LISTING_MS : 0;
  }

  /** A slow renewal goes on in the background, and shows in a later reading. */
  async #renewBriefly(): Promise<void> {
    const done = new AbortController();
    await Promise.race([this.#catalog.renew(), this.#parts.clock.sleep(RENEWAL_PATIENCE_MS, done.signal)]);
    done.abort();
  }

  #readingOf(asg: AutoScalingGroup): AsgReading {
    const { ownWrites, config } = this.#parts;
    return readingOf(withOwnWrites(asg, ownWrites), config.named.get(asg.AutoScalingGroupName ?? ""));
  }

  async #describe(asg: AutoScalingGroup, signal: AbortSignal): Promise<Group> {
    const reading = this.#readingOf(asg);
    const { id, min, max, target, instances, error } = reading;
    if (error !== undefined) return unreadGroup(id, error);
    const blueprint = await readBlueprint(asg, this.#catalog);
    const { instanceType, market } = blueprint;
    const [template, shortfall] = [templateOf(blueprint), shortfallOf(reading)];
    return {
      id,
      min,
      max,
      target,
      instances,
      shortfallFailure:
        shortfall > 0
          ? (suspendedLaunch(asg) ?? (await this.#parts.launches.failure(asg, shortfall, signal)))
          : undefined,
      template: template && this.#templates.intern(template),
      pricePerHour: instanceType ? (await this.#catalog.prices(market, instanceType))(instanceType) : undefined,
      spot: market.spotShare > 0,
      options: blueprint.declared.options,
      warnings: [...reading.warnings, ...blueprint.warnings, ...(template ? [] : [noTemplateWarning(blueprint)])],
      autoprovisioned: modelOf(asg) !== undefined,
    };
  }
}
