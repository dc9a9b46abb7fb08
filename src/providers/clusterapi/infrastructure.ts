import { collectionPath, servedResources, servedVersions } from "../../kube/discovery.ts";
import type { ApiObject } from "../../kube/wire/format.ts";
import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { Clock } from "../../ports/clock.ts";
import { TtlCache } from "../shared/cache.ts";
import { withDeadline } from "../shared/calls.ts";
import { type ManagementApi, statusOf } from "./api.ts";
import type { InfrastructureRef, NodeGroup } from "./scalables.ts";

const REFRESH_MS = MINUTE_MS;
const SLOW_REFRESH_MS = 10 * MINUTE_MS;
const TIMEOUT_MS = 5 * SECOND_MS;

/** What an infrastructure provider publishes about the machines of a template. */
export interface InfrastructureStatus {
  readonly capacity?: Readonly<Record<string, string | number>> | undefined;
  readonly nodeInfo?: { readonly architecture?: string; readonly operatingSystem?: string } | undefined;
}

export interface InfrastructureReading extends InfrastructureStatus {
  /** Why it could not be read. */
  readonly problem?: string;
}

interface Listing {
  readonly statuses: Map<string, InfrastructureReading>;
  dueMs: number;
  loading: Promise<void> | undefined;
}

const refOf = ({ managed }: NodeGroup): InfrastructureRef | undefined =>
  managed.object.spec?.template?.spec?.infrastructureRef;

const keyOf = (namespace: string, { apiVersion, apiGroup, kind }: InfrastructureRef): string =>
  `${namespace} ${apiVersion ?? apiGroup} ${kind}`;

/** The groups' infrastructure templates, read in the background: one list for each kind and namespace. */
export class InfrastructureTemplates {
  readonly #api: ManagementApi;
  readonly #clock: Clock;
  readonly #changed: () => void;
  readonly #listings = new Map<string, Listing>();
  readonly #paths: TtlCache<string>;

  constructor(api: ManagementApi, clock: Clock, changed: () => void) {
    this.#api = api;
    this.#clock = clock;
    this.#changed = changed;
    this.#paths = new TtlCache(clock, { ttlMs: SLOW_REFRESH_MS });
  }

  /** Undefined until the first answer for this template. */
  of(group: NodeGroup): InfrastructureReading | undefined {
    const ref = refOf(group);
    return ref?.kind && ref.name ? this.#listings.get(keyOf(group.namespace, ref))?.statuses.get(ref.name) : {};
  }

  /** Reads those that are new or due. It never rejects. */
  async refresh(groups: Iterable<NodeGroup>, signal: AbortSignal): Promise<void> {
    const wanted = new Map<string, { namespace: string; ref: InfrastructureRef; names: string[] }>();
    for (const group of groups) {
      const [ref, { namespace }] = [refOf(group), group];
      if (!ref?.kind || !ref.name) continue;
      const key = keyOf(namespace, ref);
      if (!wanted.get(key)?.names.push(ref.name)) wanted.set(key, { namespace, ref, names: [ref.name] });
    }
    for (const key of this.#listings.keys()) if (!wanted.has(key)) this.#listings.delete(key);

    const loads = [...wanted].map(async ([key, { namespace, ref, names }]) => {
      const listing = this.#listings.get(key) ?? { statuses: new Map(), dueMs: 0, loading: undefined };
      this.#listings.set(key, listing);
      if (this.#clock.now() >= listing.dueMs || names.some((name) => !listing.statuses.has(name))) {
        listing.loading ??= this.#load(listing, namespace, ref, names, signal);
      }
      await listing.loading;
    });
    await Promise.all(loads);
  }

  async #load(listing: Listing, namespace: string, ref: InfrastructureRef, names: string[], signal: AbortSignal) {
    const { statuses } = listing;
    let waitMs = REFRESH_MS;
    try {
      const listed = new Map(await withDeadline(signal, TIMEOUT_MS, (limited) => this.#list(namespace, ref, limited)));
      statuses.clear();
      for (const name of names)
        statuses.set(name, listed.get(name) ?? { problem: `${ref.kind} ${name} does not exist` });
    } catch (error) {
      if (statusOf(error) === 403) waitMs = SLOW_REFRESH_MS;
      for (const name of names) statuses.set(name, { ...statuses.get(name), problem: messageOf(error) });
    }
    listing.dueMs = this.#clock.now() + waitMs;
    listing.loading = undefined;
    this.#changed();
  }

  async #list(namespace: string, ref: InfrastructureRef, signal: AbortSignal) {
    const path = await this.#paths.get(keyOf(namespace, ref), () => this.#locate(namespace, ref, signal));
    const project = ({ metadata, status }: ApiObject & { status?: InfrastructureStatus }) =>
      [metadata?.name, { capacity: status?.capacity, nodeInfo: status?.nodeInfo }] as const;
    return this.#api.list({ path }, project, signal);
  }

  #locate(namespace: string, { apiVersion, apiGroup = "", kind }: InfrastructureRef, signal: AbortSignal) {
    return this.#api.call("discover", async (client) => {
      const served = async () => (await servedVersions(client, apiGroup, signal)).map((each) => `${apiGroup}/${each}`);
      for (const candidate of apiVersion ? [apiVersion] : await served()) {
        const resources = await servedResources(client, candidate, signal);
        const resource = resources.find((each) => each.kind === kind && !each.name.includes("/"));
        if (resource) return collectionPath(candidate, resource.name, namespace);
      }
      throw new Error(`${apiVersion ?? apiGroup} serves no ${kind}`);
    });
  }
}
