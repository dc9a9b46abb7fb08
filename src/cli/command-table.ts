import type { FlagTable } from "./flags/flag.ts";

interface CommandModule {
  /** Resolves to the exit code. */
  readonly run: (args: string[]) => Promise<number>;
  /** For completion: the options of a command that takes the autoscaler's flags too, or of one that takes no others. */
  readonly COMMAND?: { readonly options: FlagTable };
  readonly OPTIONS?: FlagTable;
}

interface Command {
  readonly summary: string;
  /** Loaded on use, so that no command pays for another's libraries. */
  readonly load: () => Promise<CommandModule>;
}

// biome-ignore format: one command a line
export const COMMANDS: ReadonlyMap<string, Command> = new Map<string, Command>([
  ["explain", { summary: "Say why a pod waits or a node stays", load: () => import("./commands/explain.ts") }],
  ["plan", { summary: "Show what would be bought and removed, and the bill", load: () => import("./commands/plan.ts") }],
  ["cost", { summary: "Divide the bill by namespace, workload or label", load: () => import("./commands/cost.ts") }],
  ["replay", { summary: "Play a history through Bellows, and compare the bills", load: () => import("./commands/replay.ts") }],
  ["advise", { summary: "Find the few changes that would save most", load: () => import("./commands/advise.ts") }],
  ["snapshot", { summary: "Save the cluster to a file that reproduces the plan", load: () => import("./commands/snapshot.ts") }],
  ["doctor", { summary: "Check flags, rights, cloud access, node templates and the policy", load: () => import("./commands/doctor.ts") }],
  ["demo", { summary: "Watch Bellows scale a simulated cluster for a day", load: () => import("./commands/demo.ts") }],
  ["manifest", { summary: "Render a deployment from another tool's configuration", load: () => import("./commands/manifest.ts") }],
  ["completion", { summary: "Print the completion script for bash, zsh or fish", load: () => import("./commands/completion.ts") }],
]);

const TAKES_NEXT = /^(-[no]|--(namespace|context|kubeconfig|output|from))$/;
const STANDS_ALONE = /^(-A|--all-namespaces|-[no].+|--(namespace|context|kubeconfig|output|from)=.*)$/s;

/** kubectl takes flags before the command too, and `--kubeconfig FILE explain` must not start scaling that cluster. */
export function withCommandFirst(args: readonly string[]): string[] {
  let at = 0;
  while (TAKES_NEXT.test(args[at] ?? "") || STANDS_ALONE.test(args[at] ?? ""))
    at += TAKES_NEXT.test(args[at] ?? "") ? 2 : 1;
  const command = args[at] ?? "";
  return COMMANDS.has(command) ? [command, ...args.toSpliced(at, 1)] : [...args];
}
