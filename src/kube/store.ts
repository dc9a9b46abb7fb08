import type { Cluster } from "../model/cluster.ts";
import type { Facts, Kind } from "../model/facts.ts";
import type { Change } from "../ports/cluster.ts";
import type { Log } from "../ports/log.ts";
import { RESOURCES, type Resource, read } from "./project/resources.ts";
import { isSame } from "./project/share.ts";
import type { Reflector, WatchFault, WatchSink } from "./watch.ts";
import type { ApiObject } from "./wire/format.ts";

export interface StoreContext {
  readonly state: Cluster;
  readonly log: Log;
  readonly changed: (change: Change) => void;
  /** Called whenever `settled` or `problem` may have changed. */
  readonly progressed: () => void;
  /** Whether the API server delivers pods and nodes, so that another kind's fault is its own. */
  readonly serverIsUp: () => boolean;
}

/** Faults in a row after which a passing one is worth a warning. */
const LASTING_FAULTS = 4;
const MOST_REMEMBERED_FAULTS = 1000;

/** Keeps one kind of fact in step with its list and watch, and knows whether it can be trusted. */
export class Store implements WatchSink {
  readonly kind: Kind;
  /** In the version that the cluster serves. */
  resource: Resource<Facts[Kind]>;
  /** Absent while the kind is not watched. */
  reflector: Reflector | undefined;
  /** Listed, or known to be unreadable. */
  settled = false;
  problem: string | undefined;

  readonly #context: StoreContext;
  readonly #malformed = new Set<string>();
  /** During a list: the keys known before it that it has yet to show. */
  #unseen: Set<string> | undefined;
  #everLive = false;
  #toldAbsent = false;
  #warned: "refused" | "failing" | undefined;

  constructor(kind: Kind, context: StoreContext) {
    this.kind = kind;
    this.resource = RESOURCES[kind];
    this.problem = `${kind} have not been listed yet`;
    this.#context = context;
  }

  beginList(): void {
    this.#unseen = new Set(this.#context.state.all(this.kind).keys());
  }

  put(object: ApiObject): void {
    const { fact, fault } = read(this.resource, object);
    if (fault) this.#complain(fault, fact !== undefined);
    // What was last understood of an object that is now malformed is better than nothing.
    const key = fact?.key ?? this.#keyOf(object);
    this.#unseen?.delete(key);
    if (fact) this.#replace(key, fact);
  }

  remove(object: ApiObject): void {
    this.#replace(this.#keyOf(object), undefined);
  }

  endList(): void {
    for (const key of this.#unseen ?? []) this.#replace(key, undefined);
    this.#unseen = undefined;
  }

  live(): void {
    if (this.#warned) this.#context.log.info(`Reading ${this.kind} works now.`, { resource: this.kind });
    this.#warned = undefined;
    this.#everLive = true;
    this.settled = true;
    this.problem = undefined;
    this.#context.state.unread.delete(this.kind);
    this.#context.progressed();
  }

  /** Whether `problem` is a refusal that has lasted, and so a missing right. */
  get refused(): boolean {
    return this.#warned === "refused";
  }

  /** The cluster does not serve this kind, so it is known to have none. */
  absent(): void {
    this.beginList();
    this.endList();
    this.live();
    if (!this.resource.optional || this.#toldAbsent) return;
    this.#toldAbsent = true;
    const { apiVersion, kind } = RESOURCES[this.kind];
    const message = `A flag turns on ${kind}s, but the cluster does not serve them in ${apiVersion}. Install their CRD.`;
    this.#context.log.warn(message, { resource: this.kind });
  }

  failed({ verb, status, message, count }: Omit<WatchFault, "verb"> & { readonly verb: string }): void {
    const { log, state, serverIsUp, progressed } = this.#context;
    const { essential } = this.resource;
    this.#unseen = undefined;
    this.problem = `cannot ${verb} ${this.kind}: ${message}`;
    // An API server that has just started refuses everyone until it has read its roles.
    const refused = status === 403 && (!this.#everLive || count >= LASTING_FAULTS);
    const failing = count >= LASTING_FAULTS && (essential || serverIsUp());
    const warning = refused ? "refused" : failing ? "failing" : undefined;
    const fields = { verb, resource: this.kind, status };
    if (warning && warning !== this.#warned) {
      this.#warned = warning;
      const what = refused ? `Not allowed to ${verb} ${this.kind}` : `Cannot ${verb} ${this.kind}`;
      if (essential) log.error(`${what}, so nothing is scaled: ${message}`, fields);
      else log.warn(`${what}; carrying on without them: ${message}`, fields);
    } else {
      log.debug(`Cannot ${verb} ${this.kind}: ${message}`, fields);
    }
    if (warning && !essential) {
      state.unread.add(this.kind);
      this.settled = true;
    }
    progressed();
  }

  #keyOf(object: ApiObject): string {
    try {
      return this.resource.keyOf(object);
    } catch {
      return "";
    }
  }

  #replace(key: string, after: Facts[Kind] | undefined): void {
    const { state, changed } = this.#context;
    const before = state.get(this.kind, key);
    if (isSame(before, after)) return;
    if (after) state.put(this.kind, after);
    else state.delete(this.kind, key);
    changed({ kind: this.kind, before, after } as Change);
  }

  #complain(fault: string, holdsNode: boolean): void {
    if (this.#malformed.has(fault)) return;
    if (this.#malformed.size >= MOST_REMEMBERED_FAULTS) this.#malformed.clear();
    this.#malformed.add(fault);
    const effect = holdsNode ? "Its node is kept while it runs" : "It is passed over";
    this.#context.log.warn(`Cannot read ${fault}. ${effect}.`, { resource: this.kind });
  }
}
