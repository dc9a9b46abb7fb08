/** One pass of scale-down: commands advance, methods propose, the ledger grants, and what is due starts. */

import { REPLACING_CAUSES, type ReplacingCause } from "../../model/lifecycle.ts";
import type { NodeReason } from "../../model/reasons.ts";
import { retain } from "../context.ts";
import type { ScaleUpResult } from "../scaleup/scale-up.ts";
import type { ProjectedCluster } from "../simulation/projected-cluster.ts";
import type { StateContext } from "../state/cluster-state.ts";
import { candidatesOf } from "./candidates.ts";
import { advanceCommands } from "./commands.ts";
import { explainNodes, warnOfStuckNodes } from "./explain.ts";
import { Ledger } from "./ledger.ts";
import type { Method } from "./method.ts";
import { consolidation } from "./methods/consolidation/consolidation.ts";
import { age } from "./methods/lifecycle/age.ts";
import { type Cause, held } from "./methods/lifecycle/cause.ts";
import { reviewDueNodes } from "./methods/lifecycle/due-nodes.ts";
import { drainInterrupted, interruption } from "./methods/lifecycle/interruption.ts";
import { outdated } from "./methods/lifecycle/outdated.ts";
import { repair } from "./methods/lifecycle/repair.ts";
import { replacing } from "./methods/lifecycle/replace.ts";
import { retire } from "./methods/lifecycle/retire.ts";
import { empty, underused } from "./methods/unneeded.ts";
import { unready } from "./methods/unready.ts";
import { zeroOrMax } from "./methods/zero-or-max.ts";
import { isBackedOff } from "./node-backoff.ts";
import { policyHoldOf } from "./node-budgets.ts";
import { nameOf } from "./nodes.ts";
import { ProposalQueue } from "./proposals.ts";
import { launchReplacements } from "./replacements.ts";
import { releaseOrphans, releaseUnmanaged, taintTwins, updateSoftTaints } from "./taints.ts";

const CAUSES: { readonly [Name in ReplacingCause]: Cause<Name> } = { repair, retire, outdated, age };
const REPLACING = REPLACING_CAUSES.map((name) => CAUSES[name]);

/** Most urgent first. An earlier method has first pick of nodes, room and budgets. */
const METHODS: readonly Method[] = [
  zeroOrMax,
  drainInterrupted,
  ...REPLACING.map(replacing),
  unready,
  empty,
  consolidation,
  underused,
];

/** Returns why each node stays, or how it goes. */
export function disrupt(
  state: StateContext,
  projected: ProjectedCluster,
  scaleUp: ScaleUpResult,
): Map<string, NodeReason> {
  const holds = reviewDueNodes(state, [interruption, ...REPLACING]);
  const ledger = new Ledger(state, projected, scaleUp.unserved);
  const context = { ...state, projected, ledger, scaleUp };
  const ended = advanceCommands(context, METHODS);
  const inCommands = new Set([...context.stored.commands.values()].flatMap(({ nodes }) => nodes));
  const orphans = new Set(releaseOrphans(context, (name) => ledger.isClaimed(name)));
  ledger.claim(orphans);

  const queue = new ProposalQueue(context);
  for (const [name, hold] of holds) queue.noteWait([name], held(hold));
  const all = candidatesOf(context);
  for (const method of METHODS) {
    const candidates = all.filter(
      ({ member }) => !ledger.isClaimed(nameOf(member)) && !policyHoldOf(context, member, method.name),
    );
    const endings = ended.filter(({ command }) => command.method === method.name);
    for (const wish of method.propose({ ...context, candidates, endings })) {
      if (wish.kind === "remove") queue.submit(method, wish);
      else if (wish.kind === "wait") queue.noteWait(wish.nodes, wish.reason);
      else {
        ledger.claim(wish.nodes);
        queue.note(wish.nodes, wish.reason);
      }
    }
  }
  launchReplacements(context, queue.started);

  // A group that cannot be read for a moment does not make its nodes needed, and nor does a change of leader.
  const isUnreadable = (name: string): boolean => context.members.get(name)?.group?.reading.error !== undefined;
  const isInherited = (name: string): boolean => orphans.has(name) && !isBackedOff(context, name);
  const keepsTimer = (name: string): boolean =>
    queue.timed.has(name) || inCommands.has(name) || isInherited(name) || isUnreadable(name);
  retain(context.stored.unneededSinceMs, keepsTimer);
  updateSoftTaints(context);
  taintTwins(context);
  releaseUnmanaged(context);
  warnOfStuckNodes(context);
  return explainNodes(context, METHODS, queue);
}
