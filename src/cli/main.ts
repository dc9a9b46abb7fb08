import { InputError } from "../model/errors.ts";
import { helpText } from "./flags/help.ts";
import { nearest } from "./flags/nearest.ts";
import { parseFlags } from "./flags/parse.ts";
import { TOPICS } from "./flags/table.ts";
import { keepHeapSmall } from "./heap.ts";
import { VERSION } from "./version.ts";

interface Command {
  readonly summary: string;
  /** Loaded on use, so that no command pays for another's libraries. `run` resolves to the exit code. */
  readonly load: () => Promise<{ run(args: string[]): Promise<number> }>;
}

const COMMANDS = new Map<string, Command>([
  ["explain", { summary: "Say why a pod waits or a node stays", load: () => import("./commands/explain.ts") }],
  [
    "plan",
    { summary: "Show what would be bought and removed, and the bill", load: () => import("./commands/plan.ts") },
  ],
  [
    "snapshot",
    { summary: "Save the cluster to a file that reproduces the plan", load: () => import("./commands/snapshot.ts") },
  ],
  ["doctor", { summary: "Check rights, cloud access and node templates", load: () => import("./commands/doctor.ts") }],
  ["demo", { summary: "Watch Bellows scale a simulated cluster for a day", load: () => import("./commands/demo.ts") }],
  [
    "manifest",
    { summary: "Render a deployment from another tool's configuration", load: () => import("./commands/manifest.ts") },
  ],
]);

function usage(): string {
  const commands = Array.from(COMMANDS, ([name, { summary }]) => `  ${name.padEnd(10)}${summary}\n`);
  return `Bellows ${VERSION}, a Kubernetes node autoscaler that takes Cluster Autoscaler's flags.

Usage:
  bellows [flags]            Run the autoscaler
  bellows COMMAND [--help]   Run a command

Commands:
${commands.join("")}
${helpText(TOPICS)}`;
}

/** A change of V8's flags voids Node's cache of its own compiled modules, so the heap is set after they have loaded. */
async function loaded<Module>(loading: Promise<Module>): Promise<Module> {
  const module = await loading;
  keepHeapSmall();
  return module;
}

async function dispatch(args: string[]): Promise<number> {
  const [first = "-", ...rest] = args;
  if (first === "help") return dispatch([...rest, "--help"]);
  const command = COMMANDS.get(first);
  if (command) return (await loaded(command.load())).run(rest);
  // Stray words are ignored elsewhere, but a mistyped command must not start scaling a cluster.
  if (/^[^-]/.test(first)) {
    throw new InputError(
      `unknown command "${first}"; did you mean ${nearest(first, [...COMMANDS.keys(), "--version"])}?`,
    );
  }
  const flags = parseFlags(args);
  if (!flags.help && !flags.version) return (await loaded(import("./commands/run.ts"))).runAutoscaler(flags);
  process.stdout.write(flags.help ? usage() : `bellows ${VERSION}\n`);
  return 0;
}

/** Resolves to the exit code: 2 for a fault in what the user wrote. */
export async function main(args: string[]): Promise<number> {
  try {
    return await dispatch(args);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    process.stderr.write(`bellows: ${error.message}\n`);
    return 2;
  }
}
