/** `bellows demo`: the real controller on a simulated cluster. It reads no kubeconfig and calls no cloud. */

import { Demo } from "../../demo/demo.ts";
import { InputError } from "../../model/errors.ts";
import { readPolicy } from "../../policy/watch.ts";
import { silentLog } from "../../ports/log.ts";
import { type FlagName, type Flags, parseFlags } from "../flags/parse.ts";
import { KUBERNETES, LOGGING, REPORTING } from "../flags/process.ts";
import { CLOUD } from "../flags/scaling.ts";
import { settingsFrom } from "../settings.ts";
import { stopSignal } from "../signals.ts";

const HELP = `Usage: bellows demo [flags]

Runs the autoscaler on a simulated cluster through a day with a spike, a stock-out, a spot interruption
and a new node image, and prints each decision with its reason. It touches no real cluster.

On a terminal it serves the dashboard on loopback and plays at a pace that one can watch. Otherwise,
as in \`bellows demo | cat\`, it runs through and exits.

  --dashboard-address=[host:]port   Serve the page here and play slowly, terminal or not.

Flags that decide scaling work as in the autoscaler: try --consolidate or --max-nodes-total=20.
The defaults are the same too, except that --scan-interval is 1m, and --replace-outdated-nodes and
--drain-interrupted-nodes are on.
`;

// Idle passes are most of a simulated day's work. Changes in the cluster are acted on at once whatever this says.
const DEFAULTS = ["--scan-interval=1m", "--replace-outdated-nodes", "--drain-interrupted-nodes"];
const ANY_LOOPBACK_PORT = { host: "127.0.0.1", port: 0 };
const FOR_REAL_CLUSTERS = new Set(Object.keys({ ...CLOUD, ...KUBERNETES, ...REPORTING, ...LOGGING }));
const USED_ALL_THE_SAME = new Set<FlagName>(["dashboard-address", "scan-interval", "policy-file"]);

function refuseUnused({ given, words: [word] }: Flags): void {
  if (word !== undefined) throw new InputError(`demo takes flags only, and "${word}" is none`);
  const unused = [...given].find((name) => FOR_REAL_CLUSTERS.has(name) && !USED_ALL_THE_SAME.has(name));
  if (unused) throw new InputError(`--${unused} has no use in the demo, whose cluster and cloud are simulated`);
}

export async function run(args: string[]): Promise<number> {
  const flags = parseFlags([...DEFAULTS, ...args]);
  const output = process.stdout;
  if (flags.help) {
    output.write(HELP);
    return 0;
  }
  refuseUnused(flags);
  const policy = flags["policy-file"] ? await readPolicy(flags["policy-file"]) : undefined;
  const demo = new Demo({ settings: settingsFrom(flags, policy), scanIntervalMs: flags["scan-interval"], output });
  // Some CI systems lend their jobs a terminal, at which nobody sits to stop the demo.
  const watched = output.isTTY && process.stdin.isTTY && !process.env.CI;
  const address = flags["dashboard-address"] ?? (watched ? ANY_LOOPBACK_PORT : undefined);
  await (address ? demo.show(address, stopSignal(silentLog)) : demo.runThrough());
  return 0;
}
