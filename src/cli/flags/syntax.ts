/** The command-line syntax of Go's pflag, which Cluster Autoscaler uses. */

import { InputError } from "../../model/errors.ts";
import type { FlagTable } from "./flag.ts";
import { nearest } from "./nearest.ts";
import { bool, type FlagType } from "./types.ts";

/** Each flag's value under its name. Durations are in milliseconds. */
export type Parsed<Table extends FlagTable> = {
  readonly [Name in keyof Table]: ReturnType<Table[Name]["type"]["read"]>;
} & {
  /** The flags that were on the command line, in the order of their first use. */
  readonly given: ReadonlySet<keyof Table & string>;
  /** The arguments that belong to no flag. */
  readonly words: readonly string[];
};

interface Mention {
  readonly name: string;
  /** The value, when it is part of the same argument. */
  readonly attached: string | undefined;
}

function splitLong(body: string): Mention {
  const equals = body.indexOf("=");
  const name = (equals < 0 ? body : body.slice(0, equals)).replaceAll("_", "-");
  return { name, attached: equals < 0 ? undefined : body.slice(equals + 1) };
}

function splitMention(argument: string, table: FlagTable): Mention {
  if (argument.startsWith("--")) return splitLong(argument.slice(2));
  if (argument === "-h") return { name: "help", attached: undefined };
  const { name } = splitLong(argument.slice(1));
  const long = name.length > 1 && Object.hasOwn(table, name);
  if (argument[1] !== "v" || long) throw unknownFlag(`-${name}`, name, table);
  return { name: "v", attached: argument.length > 2 ? argument.slice(2).replace(/^=/, "") : undefined };
}

function unknownFlag(typed: string, name: string, table: FlagTable): InputError {
  return new InputError(`unknown flag ${typed.slice(0, 100)}; did you mean --${nearest(name, Object.keys(table))}?`);
}

/** Reads one value, and names the flag in any complaint. */
export function readFlag<Value>(name: string, type: FlagType<Value>, text: string | undefined): Value {
  if (text === undefined) throw new InputError(`--${name} needs a value (${type.name})`);
  try {
    return type.read(text);
  } catch (error) {
    throw error instanceof InputError ? new InputError(`--${name}: ${error.message}`) : error;
  }
}

/** Throws an `InputError` for an unknown flag or a bad value. */
export function parseArguments<Table extends FlagTable>(table: Table, args: readonly string[]): Parsed<Table> {
  const values = new Map<string, unknown>();
  const words: string[] = [];
  const rest = args.values();
  for (const argument of rest) {
    if (argument === "--") {
      words.push(...rest);
    } else if (argument === "-" || !argument.startsWith("-")) {
      words.push(argument);
    } else {
      const { name, attached } = splitMention(argument, table);
      const flag = Object.hasOwn(table, name) ? table[name] : undefined;
      if (!flag) throw unknownFlag(`--${name}`, name, table);
      const value = readFlag(name, flag.type, attached ?? (flag.type === bool ? "true" : rest.next().value));
      values.set(name, flag.type.join && values.has(name) ? flag.type.join(values.get(name), value) : value);
    }
  }
  const defaults = Object.entries(table).map(([name, flag]) => [name, flag.type.read(flag.fallback)]);
  return { ...Object.fromEntries([...defaults, ...values]), given: new Set(values.keys()), words };
}
