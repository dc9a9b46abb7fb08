import { MINUTE_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { Group } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { mapLimited } from "../shared/batch.ts";
import type { Bounds } from "../shared/flags.ts";
import { unreadGroup } from "../shared/guards.ts";
import { digestNodesByStem, MemberLists, stemOf } from "../shared/members.ts";
import { OwnWrites } from "../shared/own-writes.ts";
import type { FreshReading } from "../shared/writes.ts";
import type { ComputeApi, Manager } from "./api.ts";
import type { Catalog } from "./catalog.ts";
import { boundsOf, type GceConfig } from "./config.ts";
import { SlowIncreases } from "./increases.ts";
import { listProject, PARALLEL_READS, type ProjectListing } from "./listing.ts";
import { modelOf } from "./marks.ts";
import { instancesOf, type Listed, membersOf } from "./members.ts";
import { groupId, parseGroupUrl, providerIdOf, type ZonalName } from "./names.ts";

/** A managed instance group that is ours. */
export interface Mig extends Bounds {
  readonly id: string;
  readonly ref: ZonalName;
  readonly manager: Manager;
  readonly autoprovisioned: boolean;
}

export type MigReading = Mig & FreshReading;

const MEMBERS_MAX_AGE_MS = 5 * MINUTE_MS;

/** Suspended machines keep their nodes, so they count. Stopped ones are a standby pool outside the cluster. */
const targetOf = (manager: Manager): number => (manager.targetSize ?? 0) + (manager.targetSuspendedSize ?? 0);

/** Finds our groups and reads them. */
export class Inventory {
  readonly ownWrites: OwnWrites;
  readonly increases: SlowIncreases;
  readonly #context: ProviderContext;
  readonly #config: GceConfig;
  readonly #api: ComputeApi;
  readonly #catalog: Catalog;
  readonly #members: MemberLists<Listed>;
  /** The groups of the last scan, which stay known while their zone cannot be listed. */
  #known = new Map<string, ZonalName>();
  #warnedOfListing = false;

  constructor(context: ProviderContext, config: GceConfig, api: ComputeApi, catalog: Catalog) {
    this.#context = context;
    this.#config = config;
    this.#api = api;
    this.#catalog = catalog;
    this.#members = new MemberLists(context.clock, MEMBERS_MAX_AGE_MS);
    this.ownWrites = new OwnWrites(context.clock);
    this.increases = new SlowIncreases(api, this.ownWrites);
  }

  async observe(signal: AbortSignal): Promise<Group[]> {
    const listings = await this.#listProjects(signal);
    const managers = [...listings.values()].flatMap((listing) => listing.managers);
    const migs = managers.flatMap((manager) => this.#claim(parseGroupUrl(manager.selfLink ?? ""), manager) ?? []);
    const unread = this.#account(migs, listings);
    this.#catalog.retain(migs.map(({ manager }) => manager));
    this.#members.beginScan(migs.map(({ id }) => id));
    const nodes = digestNodesByStem(this.#context.nodes());
    return [...(await mapLimited(migs, PARALLEL_READS, (mig) => this.#groupOf(mig, nodes, signal))), ...unread];
  }

  /** A group's definition as it is now, or undefined when it is not ours. */
  async find(id: string, signal: AbortSignal): Promise<Mig | undefined> {
    const ref = parseGroupUrl(id);
    return ref && this.#claim(ref, await this.#api.getManager(ref, signal));
  }

  /** The reading that a write starts from. */
  async readAfresh(id: string, signal: AbortSignal): Promise<MigReading | undefined> {
    const mig = await this.find(id, signal);
    if (!mig) return undefined;
    this.#members.forget(id);
    const instances = await this.#listInstances(mig, signal);
    return this.ownWrites.correct({ ...mig, target: targetOf(mig.manager), instances });
  }

  async #listProjects(signal: AbortSignal): Promise<Map<string, ProjectListing>> {
    const { named, discovery } = this.#config;
    const refs = [...named.values()].map(({ ref }) => ref);
    const projects = new Set(refs.map(({ project }) => project));
    if (discovery) projects.add(discovery.project);
    const listings = await mapLimited([...projects], PARALLEL_READS, async (project) => {
      const own = refs.filter((ref) => ref.project === project);
      return [project, await listProject(this.#api, project, own, signal)] as const;
    });
    const failed = listings.map(([, listing]) => listing).filter(({ error }) => error !== undefined);
    const readByName = failed.some(({ managers }) => managers.length > 0);
    if (failed[0] && failed.length === listings.length && !readByName) throw failed[0].error;
    if (readByName && !this.#warnedOfListing) {
      this.#warnedOfListing = true;
      this.#context.log.warn("compute.instanceGroupManagers.list is denied, so only the groups in --nodes are read.");
    }
    return new Map(listings);
  }

  #claim(ref: ZonalName | undefined, manager: Manager): Mig | undefined {
    if (!ref) return undefined;
    const model = modelOf(ref, manager.description);
    const modelBounds = model && boundsOf(this.#config, model);
    const bounds = modelBounds ? { min: 0, max: modelBounds.max } : boundsOf(this.#config, ref);
    return (
      bounds && {
        id: groupId(ref),
        ref,
        manager,
        min: bounds.min,
        max: bounds.max,
        autoprovisioned: modelBounds !== undefined,
      }
    );
  }

  /** Reports the groups that should have been listed and were not. */
  #account(migs: readonly Mig[], listings: ReadonlyMap<string, ProjectListing>): Group[] {
    const { named } = this.#config;
    const expected = new Map([...this.#known, ...[...named].map(([id, { ref }]) => [id, ref] as const)]);
    this.#known = new Map(migs.map(({ id, ref }) => [id, ref]));
    return [...expected].flatMap(([id, ref]) => {
      if (this.#known.has(id)) return [];
      const missing = named.has(id) ? `project ${ref.project} has no group ${ref.name} in ${ref.zone}` : undefined;
      const cause = listings.get(ref.project)?.causeOf(ref) ?? missing;
      if (cause === undefined) return [];
      this.#known.set(id, ref);
      return [unreadGroup(id, cause)];
    });
  }

  async #listInstances({ ref }: Mig, signal: AbortSignal): Promise<Listed[]> {
    return (await this.#api.listMembers(ref, signal)).flatMap(instancesOf);
  }

  async #groupOf(mig: Mig, nodes: ReadonlyMap<string, string>, signal: AbortSignal): Promise<Group> {
    const { id, ref, manager, min, max, autoprovisioned } = mig;
    const target = targetOf(manager);
    const stem = stemOf(providerIdOf({ ...ref, name: `${manager.baseInstanceName}-` }));
    const signature = JSON.stringify([
      manager.id,
      target,
      manager.currentActions,
      manager.status?.versionTarget,
      nodes.get(stem),
    ]);
    const surelyEmpty = target === 0 && manager.status?.isStable;
    try {
      const load = () => this.#listInstances(mig, signal);
      const listed = surelyEmpty ? [] : await this.#members.read({ group: id, target, signature, load });
      if (surelyEmpty) this.#members.forget(id);
      const description = await this.#catalog.describe(ref, manager, signal);
      const rival = manager.status?.autoscaler ? ["a Compute Engine autoscaler also sets its size; turn that off"] : [];
      const warnings = [...description.warnings, ...rival];
      const shortfallFailure = await this.increases.failure(id, signal);
      const members = membersOf(manager, listed, description.spot ?? false, this.#context.clock.now());
      const size = { min, max, target, ...members, shortfallFailure };
      return this.ownWrites.apply({ id, ...size, ...description, warnings, autoprovisioned });
    } catch (error) {
      return unreadGroup(id, `its instances cannot be listed: ${messageOf(error)}`);
    }
  }
}
