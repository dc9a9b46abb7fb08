interface Store<Key, Value> {
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
}

/** The value under the key, which `make` supplies the first time. */
export function getOrCreate<Key, Value>(store: Store<Key, Value>, key: Key, make: (key: Key) => NoInfer<Value>): Value {
  let value = store.get(key);
  if (value === undefined) {
    value = make(key);
    store.set(key, value);
  }
  return value;
}

const texts = new WeakMap<object, string>();

/** A fact's JSON, as a cache key. Facts are immutable, so each is serialized once. */
export const textOf = (fact: object | undefined): string => (fact ? getOrCreate(texts, fact, JSON.stringify) : "");
