import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { SECOND_MS } from "../../model/duration.ts";
import type { Group, NodeTemplate } from "../../model/group.ts";
import { Interner } from "../../model/intern.ts";
import { mapLimited } from "../shared/batch.ts";
import { shortfallOf, unreadGroup } from "../shared/guards.ts";
import { readBlueprint } from "./blueprint.ts";
import { suspendedLaunch } from "./launches.ts";
import { modelOf } from "./marks.ts";
import type { AsgReading } from "./reading.ts";
import { Revisions } from "./revisions.ts";
import { sizeWarnings, templateOf } from "./template.ts";
import { type AwsParts, readGroup } from "./writer.ts";

const IDLE_LISTING_MS = 30 * SECOND_MS;
const RENEWAL_PATIENCE_MS = 500;
const CONCURRENT_GROUPS = 6;

const isSettled = (reading: AsgReading): boolean =>
  shortfallOf(reading) === 0 && reading.instances.every(({ state }) => state === "running");

const ifSeveral = (names: readonly string[] = []): readonly string[] | undefined =>
  names.length > 1 ? names : undefined;

/** Reads all groups: at every call while any of them is changing, else twice a minute. */
export class GroupObserver {
  readonly #parts: AwsParts;
  readonly #templates = new Interner<NodeTemplate>();
  readonly #revisions: Revisions;
  #listing = new Map<string, AutoScalingGroup | undefined>();
  #relistMs = 0;
  #writeCount = 0;

  constructor(parts: AwsParts) {
    this.#parts = parts;
    this.#revisions = new Revisions(parts.catalog, parts.clock);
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
        : unreadGroup(name, `there is no Auto Scaling group of this name in ${this.#parts.catalog.region}`),
    );
  }

  async #relist(signal: AbortSignal): Promise<void> {
    const { inventory, launches, ownWrites, clock } = this.#parts;
    const [readMs, writeCount] = [clock.now(), this.#writeCount];
    this.#listing = await inventory.list(signal);
    const listed = [...this.#listing.values()].filter((asg) => asg !== undefined);
    const readings = await mapLimited(listed, CONCURRENT_GROUPS, (asg) => readGroup(asg, this.#parts));
    launches.track(readings, readMs);
    const idle = writeCount === this.#writeCount && !ownWrites.any() && readings.every(isSettled);
    this.#relistMs = idle ? readMs + IDLE_LISTING_MS : 0;
  }

  /** A slow renewal goes on in the background, and shows in a later reading. */
  async #renewBriefly(): Promise<void> {
    const done = new AbortController();
    await Promise.race([this.#parts.catalog.renew(), this.#parts.clock.sleep(RENEWAL_PATIENCE_MS, done.signal)]);
    done.abort();
  }

  async #describe(asg: AutoScalingGroup, signal: AbortSignal): Promise<Group> {
    const reading = await readGroup(asg, this.#parts);
    const { id, min, max, target, instances, error } = reading;
    if (error !== undefined) return unreadGroup(id, error);
    const blueprint = await readBlueprint(asg, this.#parts.catalog);
    const { instanceType, instanceTypes, market } = blueprint;
    const [template, shortfall] = [templateOf(blueprint), shortfallOf(reading)];
    const { outdated, ...roll } = await this.#revisions.of(asg);
    return {
      id,
      min,
      max,
      target,
      instances: instances.map((each) => ({ ...each, outdated: outdated.get(each.id) })),
      ...roll,
      shortfallFailure:
        shortfall > 0
          ? (suspendedLaunch(asg) ?? (await this.#parts.launches.failure(asg, shortfall, signal)))
          : undefined,
      template: template && this.#templates.intern(template),
      instanceTypes: ifSeveral(instanceTypes),
      zones: ifSeveral(asg.AvailabilityZones),
      pricePerHour: instanceType ? (await this.#parts.catalog.prices(market, instanceType))(instanceType) : undefined,
      spot: market.spotShare > 0,
      options: blueprint.declared.options,
      warnings: [...reading.warnings, ...blueprint.warnings, ...sizeWarnings(blueprint)],
      autoprovisioned: modelOf(asg) !== undefined,
    };
  }
}
