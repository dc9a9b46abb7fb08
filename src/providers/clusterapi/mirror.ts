import { isDeepStrictEqual } from "node:util";
import type { WatchSink } from "../../kube/watch.ts";
import type { ApiObject } from "../../kube/wire/format.ts";

interface Owned {
  readonly id: string;
  readonly owner: string | undefined;
}

interface Entry<Fact> {
  readonly fact: Fact;
  readonly version: string;
  /** The watch that delivered it. */
  readonly source: symbol;
  /** It came from a call, and the watch has yet to catch up. */
  ahead: boolean;
}

const isOlder = (version: string, than: string): boolean =>
  version.length === than.length ? version < than : version.length < than.length;

/** Facts kept current by watches, by id and by owner. What a call has shown is never undone by a watch that lags. */
export class Mirror<Fact extends Owned> {
  readonly #entries = new Map<string, Entry<Fact>>();
  readonly #byOwner = new Map<string, Map<string, Fact>>();
  readonly #changed: (fact: Fact) => void;

  /** `changed` hears of the old and the new form of a fact. */
  constructor(changed: (fact: Fact) => void) {
    this.#changed = changed;
  }

  get(id: string): Fact | undefined {
    return this.#entries.get(id)?.fact;
  }

  ownedBy(owner: string): Fact[] {
    return [...(this.#byOwner.get(owner)?.values() ?? [])];
  }

  /** Takes in a call's answer. Only watches add facts: the object may have been deleted since. */
  advance(fact: Fact, version: string): void {
    const known = this.#entries.get(fact.id);
    if (known && isOlder(known.version, version)) this.#set(fact.id, { ...known, fact, version, ahead: true });
  }

  sink<Item extends ApiObject>(project: (object: Item) => Fact): Omit<WatchSink<Item>, "live" | "failed"> {
    const source = Symbol();
    const unlisted = new Set<string>();
    return {
      beginList: () => {
        for (const [id, entry] of this.#entries) {
          if (entry.source !== source) continue;
          // A list that starts now is the truth even if its versions are lower, as after a restore of etcd.
          entry.ahead = false;
          unlisted.add(id);
        }
      },
      put: (object) => {
        const [fact, version] = [project(object), object.metadata?.resourceVersion ?? ""];
        const known = this.#entries.get(fact.id);
        unlisted.delete(fact.id);
        if (!known?.ahead || !isOlder(version, known.version))
          this.#set(fact.id, { fact, version, source, ahead: false });
      },
      remove: (object) => this.#set(project(object).id, undefined),
      endList: () => {
        for (const id of unlisted) this.#set(id, undefined);
        unlisted.clear();
      },
    };
  }

  #set(id: string, entry: Entry<Fact> | undefined): void {
    const [before, after] = [this.get(id), entry?.fact];
    const isSame = isDeepStrictEqual(before, after);
    if (entry) this.#entries.set(id, { ...entry, fact: isSame && before ? before : entry.fact });
    else this.#entries.delete(id);
    if (isSame) return;
    if (before?.owner) {
      const siblings = this.#byOwner.get(before.owner);
      if (siblings?.delete(id) && siblings.size === 0) this.#byOwner.delete(before.owner);
    }
    if (after?.owner) this.#byOwner.set(after.owner, (this.#byOwner.get(after.owner) ?? new Map()).set(id, after));
    for (const fact of [before, after]) if (fact) this.#changed(fact);
  }
}
