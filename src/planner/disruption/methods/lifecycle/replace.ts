/** The method that replaces the nodes of one cause: one command a node, as many at once as the budgets allow. */

import { SECOND_MS } from "../../../../model/duration.ts";
import type { ReplacementHold, ReplacingCause } from "../../../../model/lifecycle.ts";
import type { NodeReason } from "../../../../model/reasons.ts";
import { CANDIDATE_TAINT, hasTaint } from "../../../../model/taints.ts";
import { getOrCreate } from "../../../../scheduling/memo.ts";
import type { NodeGroupState } from "../../../state/cluster-state.ts";
import type { Proposal } from "../../ledger.ts";
import type { Ending, Method, MethodInput } from "../../method.ts";
import { backOffNode, isBackedOff } from "../../node-backoff.ts";
import { type ManagedNode, nameOf } from "../../nodes.ts";
import { type Cause, gracefulDrain, held } from "./cause.ts";
import { abortReasonFor, type DueCandidate, dueCandidates } from "./due-nodes.ts";
import { findRoom } from "./room.ts";

/** How many of a group's nodes may be found stuck in one pass. The others take their turn in the next. */
const MOST_REFUSED = 10;
/** How long a drain that needs no new node waits for the soft taints of the other due nodes. */
const LONGEST_SETTLING_MS = 30 * SECOND_MS;
/** An abort mostly means that the pods of another drain took the room, so this many are tried again at once. */
const PROMPT_RETRIES = 2;

function recordEnding(context: MethodInput, { command, abort }: Ending): void {
  const { stored, notices } = context;
  if (!abort) return;
  notices.push({ kind: "replacement-dropped", nodes: command.nodes, why: abort.why });
  // A drain that failed has backed its node off already.
  for (const name of abort.mayRecur ? command.pending : []) {
    const due = stored.dueNodes.get(name);
    if (!due) continue;
    const aborts = (due.aborts ?? 0) + 1;
    stored.dueNodes.set(name, { ...due, aborts });
    if (aborts > PROMPT_RETRIES) backOffNode(context, name, abort.why);
  }
}

function proposalFor(
  context: MethodInput,
  cause: Cause,
  { member, due }: DueCandidate,
  dueNodes: ReadonlySet<string>,
): Proposal | NodeReason {
  const { ledger, members } = context;
  const policy = (cause.policyOf ?? gracefulDrain)(context, member);
  const drain = ledger.planDrain(member, false, policy);
  if (drain.kind === "held-by-pod") {
    if ("untilMs" in drain.block) context.requeueAt(drain.block.untilMs ?? Infinity);
    return drain;
  }
  const room = findRoom(context, member, drain, dueNodes);
  if ("why" in room) return held(room);

  const { replacements, destinations, withoutRoom } = room;
  const lacksSoftTaint = (name: string): boolean =>
    name !== nameOf(member) &&
    ledger.softTainted.has(name) &&
    !hasTaint(members.get(name)?.node.taints ?? [], CANDIDATE_TAINT);
  const awaitsSoftTaints = replacements.length === 0 && drain.moved.length > 0 && [...dueNodes].some(lacksSoftTaint);
  return {
    kind: "remove",
    cause: cause.name,
    nodes: [member],
    waitMs: awaitsSoftTaints ? LONGEST_SETTLING_MS : 0,
    ignoresCooldown: true,
    replacements,
    destinations,
    policy: { ...policy, withoutRoom },
    ownTimers: { sinceMs: due.sinceMs, softTainted: dueNodes },
  };
}

export const replacing = (cause: Cause<ReplacingCause>): Method => ({
  name: cause.name,
  hasOwnBackoff: true,

  *propose(context) {
    const { ledger, nowMs } = context;
    const { dueNodes, refusals } = context.stored;
    for (const ending of context.endings) recordEnding(context, ending);
    const going = new Set([...dueNodes].flatMap(([name, due]) => (due.mayGo ? name : [])));
    const refusedMs = (member: ManagedNode): number => refusals.get(nameOf(member))?.atMs ?? 0;
    const candidates = dueCandidates(context, cause.name)
      .filter(({ member }) => !isBackedOff(context, nameOf(member)))
      .sort(
        (a, b) =>
          Number(b.isEmpty) - Number(a.isEmpty) ||
          refusedMs(a.member) - refusedMs(b.member) ||
          a.member.node.createdMs - b.member.node.createdMs,
      );

    const turns = new Map<NodeGroupState, { refused: number; wait?: ReplacementHold | undefined }>();
    for (const candidate of candidates) {
      const { member } = candidate;
      const [name, { group }] = [nameOf(member), member];
      const turn = getOrCreate(turns, group, () => ({ refused: 0, wait: undefined }));
      turn.wait ??= ledger.nodeBudgets.holdOf(group, cause.name) ?? cause.waitOf?.(context, group);
      // It goes soon, so scale-down and consolidation must not move pods onto it.
      if (turn.wait) ledger.simulation.excludeAsDestinations([name]);
      const { wait } = turn;
      if (wait || turn.refused >= MOST_REFUSED) {
        const earlier = wait ? undefined : refusals.get(name)?.reason;
        yield { kind: "wait", nodes: [name], reason: earlier ?? held(wait ?? { why: "in-line" }) };
        continue;
      }
      const result = proposalFor(context, cause, candidate, going);
      if (result.kind === "remove") yield result;
      else {
        turn.refused++;
        refusals.set(name, { reason: result, atMs: nowMs });
        yield { kind: "wait", nodes: [name], reason: result };
      }
    }
  },

  abortReason: abortReasonFor(cause.name),
});
