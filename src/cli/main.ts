import { InputError } from "../model/errors.ts";
import { COMMANDS, withCommandFirst } from "./command-table.ts";
import { helpText } from "./flags/help.ts";
import { nearest } from "./flags/nearest.ts";
import { parseFlags } from "./flags/parse.ts";
import { TOPICS } from "./flags/table.ts";
import { keepHeapSmall } from "./heap.ts";
import { VERSION } from "./version.ts";

/** kubectl runs a plugin, and asks it for completions, by these names. */
const [PLUGIN, PLUGIN_COMPLETION] = ["kubectl-bellows", "kubectl_complete-bellows"];

const commandList = (): string =>
  Array.from(COMMANDS, ([name, { summary }]) => `  ${name.padEnd(12)}${summary}\n`).join("");

const usage = (): string => `Bellows ${VERSION}, a Kubernetes node autoscaler that takes Cluster Autoscaler's flags.

Usage:
  bellows [flags]            Run the autoscaler
  bellows COMMAND [--help]   Run a command

Commands:
${commandList()}
${helpText(TOPICS)}`;

const pluginUsage = (): string => `Usage: kubectl bellows COMMAND [--help]\n\nCommands:\n${commandList()}`;

/** A change of V8's flags voids Node's cache of its own compiled modules, so the heap is set after they have loaded. */
async function loaded<Module>(loading: Promise<Module>): Promise<Module> {
  const module = await loading;
  keepHeapSmall();
  return module;
}

async function dispatch(args: string[], isPlugin: boolean): Promise<number> {
  const [first = "-", ...rest] = withCommandFirst(args);
  if (first === "__complete") {
    process.stdout.write(await (await import("./completion/complete.ts")).complete(rest));
    return 0;
  }
  if (first === "help") return dispatch([...rest, "--help"], isPlugin);
  const command = COMMANDS.get(first);
  if (command) return (await loaded(command.load())).run(rest);
  // Stray words are ignored elsewhere, but a mistyped command must not start scaling a cluster.
  if (/^[^-]/.test(first)) {
    throw new InputError(
      `unknown command "${first}"; did you mean ${nearest(first, [...COMMANDS.keys(), "--version"])}?`,
    );
  }
  const flags = parseFlags(args);
  if (flags.version && !flags.help) process.stdout.write(`bellows ${VERSION}\n`);
  else if (isPlugin) process.stdout.write(pluginUsage());
  else if (flags.help) process.stdout.write(usage());
  else return (await loaded(import("./commands/run.ts"))).runAutoscaler(flags);
  return 0;
}

/**
 * Resolves to the exit code: 2 for a fault in what the user wrote. `program` is the name that it was called by.
 * As a plugin of kubectl, it never runs the autoscaler.
 */
export async function main(args: string[], program = "bellows"): Promise<number> {
  try {
    return await dispatch(program === PLUGIN_COMPLETION ? ["__complete", ...args] : args, program === PLUGIN);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    process.stderr.write(`bellows: ${error.message}\n`);
    return 2;
  }
}
