import { collectionPath, servedResources, servedVersions } from "../../kube/discovery.ts";
import { reflect, type WatchFault, type WatchSink } from "../../kube/watch.ts";
import type { ApiObject } from "../../kube/wire/format.ts";
import type { ProviderContext } from "../context.ts";
import type { ManagementApi } from "./api.ts";
import { type Config, watchedNamespaces } from "./config.ts";
import { type Machine, type MachineObject, projectMachine } from "./machines.ts";
import { Mirror } from "./mirror.ts";
import {
  type NodeGroup,
  PLURALS,
  projectScalable,
  type Scalable,
  type ScalableKind,
  type ScalableObject,
} from "./scalables.ts";

/** A dropped connection is routine, and the watch resumes where it was. */
const TOLERATED_FAULTS = 2;

interface Watch {
  readonly plural: string;
  readonly namespace: string | undefined;
  /** Why what it has delivered cannot be trusted. */
  problem: string | undefined;
  status: number | undefined;
}

export interface Served {
  readonly apiVersion: string;
  readonly kinds: readonly ScalableKind[];
}

export function discover(api: ManagementApi, { apiGroup, version }: Config, signal: AbortSignal): Promise<Served> {
  return api.call("discover", async (client) => {
    const chosen = version ?? (await servedVersions(client, apiGroup, signal))[0];
    const apiVersion = [apiGroup, chosen ?? []].flat().join("/");
    const plurals = chosen ? (await servedResources(client, apiVersion, signal)).map(({ name }) => name) : [];
    if (!plurals.includes("machines")) {
      throw new Error(
        `${client.server} serves no Machines of ${apiVersion}: is it the management cluster (--cloud-config)?`,
      );
    }
    const kinds = Object.keys(PLURALS) as ScalableKind[];
    return { apiVersion, kinds: kinds.filter((kind) => plurals.includes(PLURALS[kind])) };
  });
}

/** The management cluster's groups and Machines, as watches show them. */
export class Inventory {
  readonly apiVersion: string;
  readonly scalables: Mirror<Scalable>;
  readonly machines: Mirror<Machine>;
  /** Resolves once every watch is open or has failed. */
  readonly started: Promise<unknown>;

  readonly #api: ManagementApi;
  readonly #context: ProviderContext;
  readonly #changed: (groupId?: string) => void;
  readonly #watches: Watch[] = [];
  readonly #stopping = new AbortController();

  /** `changed` is given the group that may read differently, or nothing when any may. */
  constructor(
    api: ManagementApi,
    config: Config,
    served: Served,
    context: ProviderContext,
    changed: (id?: string) => void,
  ) {
    this.apiVersion = served.apiVersion;
    this.#api = api;
    this.#context = context;
    this.#changed = changed;
    this.scalables = new Mirror(({ id, owner }) => changed(owner ?? id));
    this.machines = new Mirror(({ owner }) => owner && changed(this.scalables.get(owner)?.owner ?? owner));

    const machineSink = () => this.machines.sink((object: MachineObject) => projectMachine(object, config.apiGroup));
    const scalableSink = (kind: ScalableKind) =>
      this.scalables.sink((object: ScalableObject) => projectScalable(kind, object, config));
    this.started = Promise.all(
      watchedNamespaces(config.filters).flatMap((namespace) => [
        this.#watch("machines", namespace, machineSink()),
        ...served.kinds.map((kind) => this.#watch(PLURALS[kind], namespace, scalableSink(kind))),
      ]),
    );
  }

  /** The version is served no more, as after an upgrade of Cluster API. */
  get isObsolete(): boolean {
    return this.#watches.some(({ plural, status }) => plural === "machines" && status === 404);
  }

  /** Why no group at all can be read. */
  problem(): string | undefined {
    const machines = this.#watches.filter(({ plural }) => plural === "machines");
    const groups = this.#watches.filter(({ plural }) => plural !== "machines");
    return [machines, groups].find((watches) => watches.every(({ problem }) => problem))?.[0]?.problem;
  }

  problemOf(group: NodeGroup): string | undefined {
    const needed = ["machines", PLURALS[group.kind], group.kind === "MachineDeployment" && PLURALS.MachineSet];
    return this.#watches.find(
      ({ plural, namespace = group.namespace, problem }) =>
        problem && namespace === group.namespace && needed.includes(plural),
    )?.problem;
  }

  close(): void {
    this.#stopping.abort();
  }

  #watch<Item extends ApiObject>(
    plural: string,
    namespace: string | undefined,
    sink: Omit<WatchSink<Item>, "live" | "failed">,
  ): Promise<void> {
    const watch: Watch = { plural, namespace, problem: `${plural} have not been listed yet`, status: undefined };
    this.#watches.push(watch);
    const { clock, log } = this.#context;
    let hasWarned = false;
    const setProblem = (problem: string | undefined, status?: number): void => {
      if (problem !== watch.problem) this.#changed();
      Object.assign(watch, { problem, status });
    };
    return new Promise((settled) => {
      const live = (): void => {
        hasWarned = false;
        setProblem(undefined);
        settled();
      };
      const failed = ({ verb, status, message, count }: WatchFault): void => {
        if (count <= TOLERATED_FAULTS && watch.problem === undefined) return;
        const problem = `cannot ${verb} ${plural}${namespace ? ` in ${namespace}` : ""}: ${message}`;
        if (!hasWarned) log.warn(`Cluster API: ${problem}`, { verb, resource: plural });
        hasWarned = true;
        setProblem(problem, status);
        settled();
      };
      const collection = { path: collectionPath(this.apiVersion, plural, namespace) };
      const options = { signal: this.#stopping.signal, clock };
      void reflect(this.#api.client, collection, { ...sink, live, failed }, options).then(settled);
    });
  }
}
