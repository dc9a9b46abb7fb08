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

/** Equality of plain data, several times faster than the general test of `node:util`. */
export function isSame(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (Array.isArray(a) || Array.isArray(b)) {
    return Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((item, i) => isSame(item, b[i]));
  }
  const [left, right] = [a as Record<string, unknown>, b as Record<string, unknown>];
  let surplus = 0;
  for (const key in left) {
    if (!(key in right) || !isSame(left[key], right[key])) return false;
    surplus++;
  }
  for (const _ in right) surplus--;
  return surplus === 0;
}

/** A list is in the order of names, so a pod is mostly like the one before it, and comparing beats interning. */
export function likeTheLast<Input, Output>(intern: (input: Input) => Output): (input: Input) => Output {
  let last: { readonly input: Input; readonly output: Output } | undefined;
  return (input) => {
    if (!last || !isSame(input, last.input)) last = { input, output: intern(input) };
    return last.output;
  };
}
