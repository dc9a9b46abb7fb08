/** What may come at the end of a command line. */
import { homedir } from "node:os";
import { KNOWN_KINDS, knownKindOf } from "../../inspect/subject.ts";
import { PROVIDER_NAMES } from "../../providers/registry.ts";
import { COMMANDS, withCommandFirst } from "../command-table.ts";
import type { Flag, FlagTable } from "../flags/flag.ts";
import { FLAGS } from "../flags/table.ts";
import { bool } from "../flags/types.ts";
import { optionsOf, parseCommand, type SourceFlags, withLongFlag } from "../inspection/options.ts";
import { SCRIPTS } from "./scripts.ts";

/** A word, with its description after a tab. */
type Candidates = readonly string[] | "files";

const PATH_FLAG = /^(from|add|write-model|machine-types|html)$|(config|file|cert|dir)$/;
const SOURCE_FLAGS = ["kubeconfig", "context", "namespace", "from"];
/** A name from a cluster or a kubeconfig is put on the command line unquoted. */
const HARMLESS = /^[\w@.:/-]+(\t|$)/;

/** `values` has the flags that were typed. `pending` is a last one that still lacks its value. */
function scan(table: FlagTable, typed: readonly string[]) {
  const [values, words] = [new Map<string, string>(), [] as string[]];
  let pending: string | undefined;
  for (const argument of typed) {
    const [, name, value] = /^--([^=]+)(?:=(.*))?$/s.exec(withLongFlag(argument)) ?? [];
    if (pending !== undefined) values.set(pending, argument);
    else if (name === undefined) words.push(argument);
    else if (value !== undefined) values.set(name, value);
    const takesValue = name !== undefined && value === undefined && (table[name]?.type ?? bool) !== bool;
    pending = pending === undefined && takesValue ? name : undefined;
  }
  return { values, words, pending };
}

/** The shell has yet to expand `~`. */
function sourceFlagsIn(values: ReadonlyMap<string, string>): SourceFlags {
  const given = [...values].filter(([name]) => SOURCE_FLAGS.includes(name));
  const args = given.map(([name, value]) => `--${name}=${value.replace(/^~(?=\/)/, homedir())}`);
  return parseCommand({ usage: "", about: "", options: {} }, args) as SourceFlags;
}

async function namesIn(word: string, flags: SourceFlags): Promise<string[]> {
  const kind = knownKindOf(word);
  return kind ? (await import("./names.ts")).namesOf(kind, flags) : [];
}

async function valuesOf(name: string, { type }: Flag, flags: SourceFlags): Promise<Candidates> {
  if (name === "namespace") return namesIn(name, flags);
  if (name === "context")
    return (await (await import("../inspection/load.ts")).contextsOf({ ...flags, context: "" })).names;
  if (name === "cloud-provider") return PROVIDER_NAMES;
  if (type === bool) return ["true", "false"];
  if (type.name.includes("|")) return type.name.split("|").filter((value) => !/[A-Z]/.test(value));
  return PATH_FLAG.test(name) ? "files" : [];
}

async function subjectsFor([first]: readonly string[], current: string, flags: SourceFlags): Promise<Candidates> {
  if (first !== undefined && !first.includes("/")) return namesIn(first, flags);
  const [word = "", name] = current.split("/");
  if (name === undefined) return KNOWN_KINDS.map(({ kind }) => kind.toLowerCase());
  return (await namesIn(word, flags)).map((each) => `${word}/${each}`);
}

async function wordsFor(
  command: string,
  words: readonly string[],
  current: string,
  flags: SourceFlags,
): Promise<Candidates> {
  if (command === "" || command === "help")
    return words.length > 0 ? [] : Array.from(COMMANDS, ([name, { summary }]) => `${name}\t${summary}`);
  if (command === "explain") return subjectsFor(words, current, flags);
  if (command === "completion") return words.length > 0 ? [] : [...SCRIPTS.keys()];
  return command === "manifest" && words.length === 0 ? ["aks-engine"] : "files";
}

/** A command takes the autoscaler's flags too, which are offered once a letter has been typed. */
async function flagsOf(command: string): Promise<{ own: FlagTable; all: FlagTable }> {
  const { COMMAND, OPTIONS } = (await COMMANDS.get(command)?.load()) ?? {};
  if (OPTIONS) return { own: OPTIONS, all: OPTIONS };
  const own = optionsOf(COMMAND ?? { options: {} });
  return { own: COMMAND ? { ...own, help: FLAGS.help } : FLAGS, all: { ...FLAGS, ...own } };
}

async function candidatesFor(before: readonly string[], current: string): Promise<{ all: Candidates; start: string }> {
  const args = withCommandFirst(before);
  const command = COMMANDS.has(args[0] ?? "") || args[0] === "help" ? (args.shift() ?? "") : "";
  const tables = await flagsOf(command);
  const { values, words, pending } = scan(tables.all, args);
  const flags = sourceFlagsIn(values);

  const attached = /^--([^=]+)=(.*)$/s.exec(current.includes("=") ? withLongFlag(current) : "");
  const [name, start] = attached && pending === undefined ? [attached[1], attached[2] ?? ""] : [pending, current];
  if (name !== undefined) {
    const flag = Object.hasOwn(tables.all, name) ? tables.all[name] : undefined;
    return { all: flag ? await valuesOf(name, flag, flags) : [], start };
  }
  if (!current.startsWith("-")) return { all: await wordsFor(command, words, current, flags), start };
  const described = (table: FlagTable): string[] =>
    Object.entries(table)
      .filter(([each, { support }]) => support === "works" && `--${each}`.startsWith(current))
      .map(([each, { help }]) => `--${each}\t${help.replace(/\. .*/s, ".")}`);
  return { all: described(current.length > 2 ? tables.all : tables.own), start };
}

/** The last argument is the word at the cursor. A cluster that cannot be read offers nothing, and prints no complaint. */
export async function complete(args: readonly string[]): Promise<string> {
  const { all, start } = await candidatesFor(args.slice(0, -1), args.at(-1) ?? "").catch(() => ({
    all: [],
    start: "",
  }));
  if (all === "files") return ":0\n";
  return [...all.filter((word) => word.startsWith(start) && HARMLESS.test(word)), ":4\n"].join("\n");
}
