// The objects of the light API server, and the changes that its watches replay.
import { randomUUID } from "node:crypto";
import { pluralOf } from "../../test/support/api.ts";

const keyOf = ({ namespace = "", name }) => `${namespace}/${name}`;
const MOST_REMEMBERED_CHANGES = 20_000;

export class Store {
  version = 1;
  #collections = new Map();

  /** `since` is the oldest version from which a watch can resume. */
  collection(plural) {
    if (!this.#collections.has(plural)) {
      this.#collections.set(plural, { objects: new Map(), changes: [], since: 0, watchers: new Set() });
    }
    return this.#collections.get(plural);
  }

  get(plural, metadata) {
    return this.collection(plural).objects.get(keyOf(metadata));
  }

  /** Creates or replaces an object, with no validation. Returns it as stored. */
  put(object, plural = pluralOf(object.kind)) {
    const collection = this.collection(plural);
    const known = collection.objects.get(keyOf(object.metadata))?.metadata;
    const { uid = randomUUID(), creationTimestamp = new Date().toISOString() } = known ?? {};
    const stored = this.#announce(collection, known ? "MODIFIED" : "ADDED", object, { uid, creationTimestamp });
    collection.objects.set(keyOf(object.metadata), stored);
    return stored;
  }

  delete({ kind, metadata }) {
    const collection = this.collection(pluralOf(kind));
    const known = collection.objects.get(keyOf(metadata));
    if (collection.objects.delete(keyOf(metadata))) this.#announce(collection, "DELETED", known);
  }

  /** Makes every watch of a collection too old to go on, as a compaction of etcd does. */
  expire(plural) {
    const collection = this.collection(plural);
    collection.changes = [];
    collection.since = ++this.version;
    for (const watcher of collection.watchers) watcher.expire();
  }

  #announce(collection, type, object, defaults) {
    const metadata = { ...defaults, ...object.metadata, resourceVersion: String(++this.version) };
    const change = { type, object: { ...object, metadata }, version: this.version };
    if (collection.changes.push(change) > 2 * MOST_REMEMBERED_CHANGES) {
      collection.since = collection.changes.splice(0, MOST_REMEMBERED_CHANGES).at(-1).version;
    }
    for (const watcher of collection.watchers) watcher.send(change);
    return change.object;
  }
}

const fieldOf = (object, path) => path.split(".").reduce((value, name) => value?.[name], object);

function termsOf(selector, read) {
  return (selector?.split(",").filter(Boolean) ?? []).map((term) => {
    const [, key, operator, value] = /^(.+?)(!=|==?)(.*)$/.exec(term);
    return (object) => ((read(object, key) ?? "") === value) !== (operator === "!=");
  });
}

/** Tells whether an object is in the namespace and matches the query's selectors, which may only compare. */
export function filterOf(namespace, query) {
  const terms = [
    ...termsOf(query.get("fieldSelector"), fieldOf),
    ...termsOf(query.get("labelSelector"), (object, key) => object.metadata.labels?.[key]),
  ];
  return (object) => (!namespace || object.metadata.namespace === namespace) && terms.every((holds) => holds(object));
}
