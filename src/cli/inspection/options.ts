/** The command line that the commands which read a cluster share. */
import { InputError } from "../../model/errors.ts";
import { type Flag, type FlagTable, own } from "../flags/flag.ts";
import { helpText } from "../flags/help.ts";
import { type Parsed, parseArguments } from "../flags/syntax.ts";
import { FLAGS } from "../flags/table.ts";
import { bool, oneOf, repeated, string } from "../flags/types.ts";

// biome-ignore format: one flag a line
const SOURCE_OPTIONS = {
  "from": own(repeated(string), "", "Read this file (- for standard input) and not the cluster: a snapshot, or the JSON or YAML of kubectl get."),
  "kubeconfig": own(string, "", "Path of a kubeconfig. Unless given, the one that kubectl would use."),
  "context": own(string, "", "The kubeconfig's context. Unless given, its current one."),
  "namespace": own(string, FLAGS.namespace.fallback, "The autoscaler's namespace. Unless given, it is also looked for elsewhere. Also -n."),
};

export const ALL_NAMESPACES_OPTION = {
  "all-namespaces": own(bool, "false", "Disregard -n and the context's namespace. Also -A."),
};

/** For a command whose `--namespace` may be the autoscaler's or kubectl's. `about` says what the latter does. */
export const namespaceOptions = (about: string): typeof ALL_NAMESPACES_OPTION & { namespace: Flag<string> } => ({
  namespace: own(string, "", `${about} Also -n, which is the form to use if the autoscaler runs there.`),
  ...ALL_NAMESPACES_OPTION,
});

export const OUTPUT_OPTION = { output: own(oneOf("text", "json"), "text", "Tables, or JSON for scripts. Also -o.") };

export type SourceFlags = Parsed<typeof FLAGS & typeof SOURCE_OPTIONS> & {
  /** Only for a command that takes `-A`. `-n` is kubectl's, and `--namespace` may be the autoscaler's. */
  readonly scope?: { readonly namespace: string; readonly isShort: boolean; readonly isAll: boolean };
};

const SHORT_FLAGS: Readonly<Record<string, string>> = { o: "output", n: "namespace", A: "all-namespaces" };

/** As kubectl takes them: `-o json`, `-o=json` and `-ojson`. A long flag that lacks a dash is left to be refused. */
export function withLongFlag(argument: string): string {
  const [, letter = "", value] = /^-([onA])(?:=?(.+))?$/s.exec(argument) ?? [];
  const long = SHORT_FLAGS[letter];
  if (!long || Object.hasOwn(FLAGS, argument.slice(1).replace(/=.*/s, ""))) return argument;
  return value === undefined ? `--${long}` : `--${long}=${value}`;
}

/** A command's own options come first, and win. */
export const optionsOf = ({ options }: Pick<CommandSpec<FlagTable>, "options">): FlagTable => ({
  ...options,
  ...SOURCE_OPTIONS,
  ...options,
});

export interface CommandSpec<Options extends FlagTable> {
  readonly usage: string;
  readonly about: string;
  readonly options: Options;
  readonly mostWords?: number;
}

/** Every flag of the autoscaler is taken too. Undefined when the help was asked for, and has been printed. */
export function parseCommand<Options extends FlagTable>(
  { usage, about, options, mostWords = 0 }: CommandSpec<Options>,
  args: readonly string[],
): (SourceFlags & Parsed<Options>) | undefined {
  const flags = parseArguments({ ...FLAGS, ...optionsOf({ options }) }, args.map(withLongFlag)) as SourceFlags &
    Parsed<Options>;
  if (flags.help) {
    const topics = [{ title: "Options", flags: optionsOf({ options }) }];
    const others = "Flags of the autoscaler (bellows --help) override its settings. --cloud-provider reads the cloud.";
    process.stdout.write(`Usage: ${usage}\n\n${about}\n\n${helpText(topics)}\n${others}\n`);
    return undefined;
  }
  const stray = flags.words[mostWords];
  if (stray !== undefined) throw new InputError(`"${stray}" belongs to no flag. Usage: ${usage}`);
  if (!("all-namespaces" in flags)) return flags;
  const isShort = args.some((argument) => argument.startsWith("-n"));
  const scope = { namespace: flags.namespace, isShort, isAll: flags["all-namespaces"] === true };
  return { ...flags, namespace: (!isShort && flags.namespace) || FLAGS.namespace.fallback, scope };
}
