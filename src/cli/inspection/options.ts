/** The command line that explain, plan, snapshot and doctor share. */
import { InputError } from "../../model/errors.ts";
import { type FlagTable, own } from "../flags/flag.ts";
import { helpText } from "../flags/help.ts";
import { type Parsed, parseArguments } from "../flags/syntax.ts";
import { FLAGS } from "../flags/table.ts";
import { oneOf, repeated, string } from "../flags/types.ts";

// biome-ignore format: one flag a line
const SOURCE_OPTIONS = {
  "from": own(repeated(string), "", "Read this file (- for standard input) and not the cluster: a snapshot, or the JSON or YAML of kubectl get."),
  "kubeconfig": own(string, "", "Path of a kubeconfig. Unless given, the one that kubectl would use."),
  "context": own(string, "", "The kubeconfig's context. Unless given, its current one."),
  "namespace": own(string, FLAGS.namespace.fallback, "The autoscaler's namespace. Unless given, it is also looked for elsewhere."),
};

export const OUTPUT_OPTION = { output: own(oneOf("text", "json"), "text", "Tables, or JSON for scripts. Also -o.") };

export type SourceFlags = Parsed<typeof FLAGS & typeof SOURCE_OPTIONS>;

/** As kubectl takes it: `-o json`, `-o=json` and `-ojson`. */
const withLongOutput = (argument: string): string =>
  argument === "-o" ? "--output" : argument.replace(/^-o=?(?=.)/, "--output=");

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
  const table = { ...FLAGS, ...SOURCE_OPTIONS, ...options };
  const flags = parseArguments(table, args.map(withLongOutput)) as SourceFlags & Parsed<Options>;
  if (flags.help) {
    const topics = [{ title: "Options", flags: { ...options, ...SOURCE_OPTIONS } }];
    const others = "Flags of the autoscaler (bellows --help) override its settings. --cloud-provider reads the cloud.";
    process.stdout.write(`Usage: ${usage}\n\n${about}\n\n${helpText(topics)}\n${others}\n`);
    return undefined;
  }
  const stray = flags.words[mostWords];
  if (stray !== undefined) throw new InputError(`"${stray}" belongs to no flag. Usage: ${usage}`);
  return flags;
}
