/** The general kinds of value, read as Go's flag libraries read them. */

import { parseDurationMs } from "../../model/duration.ts";
import { InputError } from "../../model/errors.ts";
import { parseAmount } from "../../model/quantity.ts";
import { nearest } from "./nearest.ts";

export interface FlagType<Value> {
  /** What the help calls it. */
  readonly name: string;
  /** Throws an `InputError` that says what is wrong with the text; the parser adds the flag's name. */
  read(text: string): Value;
  /** For repeatable flags. Without it the last value wins. */
  join?(earlier: Value, later: Value): Value;
}

export function refuse(text: string, complaint: string): never {
  throw new InputError(`${JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}...` : text)} ${complaint}`);
}

export const bool: FlagType<boolean> = {
  name: "bool",
  read(text) {
    if (/^(1|t|T|true|TRUE|True)$/.test(text)) return true;
    if (/^(0|f|F|false|FALSE|False)$/.test(text)) return false;
    return refuse(text, "is not true or false");
  },
};

export const string: FlagType<string> = { name: "string", read: (text) => text };

const INTEGER_FORMS: readonly [syntax: RegExp, prefix: string][] = [
  [/^0[xX]((?:_?[\da-fA-F])+)$/, "0x"],
  [/^0[bB]((?:_?[01])+)$/, "0b"],
  [/^0[oO]?((?:_?[0-7])+)$/, "0o"],
  [/^(0|[1-9](?:_?\d)*)$/, ""],
];
// Helm renders a million and more in this form.
const EXPONENT_FORM = /^\d(\.\d+)?e\+\d{1,2}$/;

function readMagnitude(text: string): number | undefined {
  if (EXPONENT_FORM.test(text)) return Number(text);
  for (const [syntax, prefix] of INTEGER_FORMS) {
    const digits = syntax.exec(text)?.[1];
    if (digits !== undefined) return Number(prefix + digits.replaceAll("_", ""));
  }
  return undefined;
}

export const int: FlagType<number> = {
  name: "int",
  read(text) {
    const magnitude = readMagnitude(text.replace(/^[+-]/, ""));
    if (magnitude === undefined || !Number.isInteger(magnitude)) return refuse(text, "is not a whole number");
    if (magnitude > 2 ** 63) return refuse(text, "is too large");
    return text.startsWith("-") && magnitude > 0 ? -magnitude : magnitude;
  },
};

export const float: FlagType<number> = {
  name: "float",
  read: (text) =>
    /^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$/.test(text) && Number.isFinite(Number(text))
      ? Number(text)
      : refuse(text, "is not a number"),
};

/** Narrows a type to the values that `allows` accepts. */
export function where<Value>(
  type: FlagType<Value>,
  allows: (value: Value) => boolean,
  complaint: string,
): FlagType<Value> {
  return {
    ...type,
    read(text) {
      const value = type.read(text);
      return allows(value) ? value : refuse(text, complaint);
    },
  };
}

const signedDuration: FlagType<number> = {
  name: "duration",
  read: (text) => parseDurationMs(text) ?? refuse(text, "is not a duration such as 30s, 10m or 1h30m"),
};

/** In milliseconds. */
export const duration = where(signedDuration, (ms) => ms >= 0, "is negative");
export const positiveDuration = where(signedDuration, (ms) => ms > 0, "is not longer than zero");
export const count = where(int, (value) => value >= 0, "is negative");
export const positiveCount = where(int, (value) => value > 0, "is less than 1");
export const share = where(float, (value) => value >= 0 && value <= 1, "is not between 0 and 1");

export const bytes: FlagType<number> = {
  name: "quantity",
  read(text) {
    const amount = parseAmount("memory", text);
    return amount !== undefined && amount >= 0 ? amount : refuse(text, "is not a size such as 512, 4Ki or 1M");
  },
};

export function oneOf<const Name extends string>(...names: Name[]): FlagType<Name> {
  const hint = (text: string): string => (names.length > 2 ? `; did you mean ${nearest(text, names)}?` : "");
  return {
    name: names.join("|"),
    read: (text) =>
      names.find((name) => name === text) ?? refuse(text, `is not one of ${names.join(", ")}${hint(text)}`),
  };
}

/** Values separated by commas. */
export const listOf = <Item>(item: FlagType<Item>): FlagType<readonly Item[]> => ({
  name: `${item.name},...`,
  read: (text) => (text === "" ? [] : text.split(",").map((part) => item.read(part.trim()))),
});

/** Each use of the flag adds its values. */
export const appending = <Item>(list: FlagType<readonly Item[]>): FlagType<readonly Item[]> => ({
  ...list,
  join: (earlier, later) => [...earlier, ...later],
});

/** Each use of the flag adds one value, commas and all. */
export const repeated = <Item>(item: FlagType<Item>): FlagType<readonly Item[]> =>
  appending({ name: item.name, read: (text) => (text === "" ? [] : [item.read(text)]) });
