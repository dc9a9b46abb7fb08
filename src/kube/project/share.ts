/** Equal values share one object: across 150,000 pods, that is most of the memory saved. */
import { Interner } from "../../model/intern.ts";
import type { Labels } from "../../model/labels.ts";

export const NONE: readonly never[] = Object.freeze([]);
export const NO_LABELS: Labels = Object.freeze({});

const MOST_REMEMBERED = 20_000;
const values = new Interner<object>();

export const share = <Value extends object>(value: Value): Value => values.intern(value) as Value;

export const orNone = <Item>(items: readonly Item[] | undefined): readonly Item[] => (items?.length ? items : NONE);

export const shareList = <Item>(items: readonly Item[] | undefined): readonly Item[] =>
  items?.length ? share(items) : NONE;

/** Keeps recent answers. Strings cannot be held weakly, so it starts afresh when it is full. */
export function remembering<Value>(compute: (text: string) => Value): (text: string) => Value {
  const known = new Map<string, Value>();
  return (text) => {
    let value = known.get(text);
    if (value === undefined) {
      if (known.size >= MOST_REMEMBERED) known.clear();
      value = compute(text);
      known.set(text, value);
    }
    return value;
  };
}

export const shareText = remembering((text) => text);

/** The same entries in the order of their keys, so that equal records have equal JSON. */
export function sorted<Value>(record: Readonly<Record<string, Value>>): Readonly<Record<string, Value>> {
  const keys = Object.keys(record);
  if (keys.every((key, index) => (keys[index - 1] ?? "") <= key)) return record;
  return Object.fromEntries(keys.sort().map((key) => [key, record[key] as Value]));
}
