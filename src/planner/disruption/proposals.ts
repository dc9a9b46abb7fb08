import type { Command } from "../../model/command.ts";
import type { NodeReason } from "../../model/reasons.ts";
import { startCommand } from "./commands.ts";
import { delayOf } from "./delays.ts";
import { reasonOfCause } from "./explain.ts";
import { evictsNone, type Proposal } from "./ledger.ts";
import type { DisruptionContext, Method } from "./method.ts";
import { heldWith, nameOf } from "./nodes.ts";
import { softTaintedSinceMs } from "./taints.ts";

/** Filter runs that one pass may spend on granting. It is less while pods wait for the same pass. */
const EFFORT = { usual: 220_000, whilePodsWait: 20_000 };
/** Once this much has gone into grants that move pods, the nodes further back in the queue are judged by first fit. */
const EFFORT_BEFORE_FIRST_FIT = 20_000;
/** Reading a pod's drain rules costs about as much as this many filter runs. */
const EFFORT_PER_POD = 9;

/** Puts proposals to the ledger, runs the timers of those that it grants, and starts those that are due. */
export class ProposalQueue {
  readonly started: Command[] = [];
  /** The nodes whose unneeded timers go on. */
  readonly timed = new Set<string>();
  readonly #notes = new Map<string, NodeReason>();
  readonly #waits = new Map<string, NodeReason>();
  readonly #context: DisruptionContext;
  #effortLeft: number;
  #effortOfGrants = 0;

  constructor(context: DisruptionContext) {
    this.#context = context;
    this.#effortLeft = context.scaleUp.podsAwaitNodes ? EFFORT.whilePodsWait : EFFORT.usual;
  }

  note(names: readonly string[], reason: NodeReason): void {
    for (const name of names) if (!this.#notes.has(name)) this.#notes.set(name, reason);
  }

  noteWait(names: readonly string[], reason: NodeReason): void {
    for (const name of names) this.#waits.set(name, reason);
  }

  /** What became of a node, for its explanation alone. A wait says more than a later method's refusal. */
  noteOn(name: string): NodeReason | undefined {
    const wait = this.#context.ledger.isClaimed(name) ? undefined : this.#waits.get(name);
    return wait ?? this.#notes.get(name) ?? this.#waits.get(name);
  }

  submit(method: Method, proposal: Proposal): void {
    const context = this.#context;
    const { ledger } = context;
    const { refusals } = context.stored;
    const { nodes, replacements, policy, ownTimers, destinations = [] } = proposal;
    const names = nodes.map(nameOf);
    if (names.some((name) => ledger.isClaimed(name))) return;
    if (this.#effortLeft < 0) return names.forEach((name) => this.timed.add(name));

    const timers = nodes.map(
      ({ node }) => context.stored.unneededSinceMs.get(node.key) ?? softTaintedSinceMs(context, node) ?? context.nowMs,
    );
    const sinceMs = ownTimers?.sinceMs ?? Math.max(...timers);
    const podCount = names.reduce((total, name) => total + context.cluster.loadOf(name).workloadCount, 0);
    const isFarBack = this.#effortOfGrants > EFFORT_BEFORE_FIRST_FIT && nodes.length === 1 && !replacements;
    const earlyDelay = isFarBack ? delayOf(this.#context, proposal, sinceMs, podCount === 0) : undefined;

    const effortBefore = ledger.simulation.effort;
    const grant = ledger.grant(proposal, earlyDelay !== undefined);
    const effort = ledger.simulation.effort - effortBefore + EFFORT_PER_POD * podCount;
    this.#effortLeft -= effort;
    if (grant.kind === "refused") {
      const { node, reason } = grant;
      if (reason.kind === "held-by-pod" && "untilMs" in reason.block) context.requeueAt(reason.block.untilMs);
      refusals.set(node, { reason, atMs: context.nowMs });
      this.note([node], reason);
      return this.note(names, policy?.atomic ? heldWith(node) : reason);
    }

    this.#effortOfGrants += effort;
    names.forEach((name, i) => {
      refusals.delete(name);
      if (ownTimers) return;
      context.stored.unneededSinceMs.set(name, timers[i] ?? sinceMs);
      this.timed.add(name);
    });
    const delay = earlyDelay ?? delayOf(this.#context, proposal, sinceMs, evictsNone(grant.drains));
    if (!delay) return void this.started.push(startCommand(context, method, proposal, grant.drains));
    this.note(names, delay);
    this.note(destinations, reasonOfCause(proposal.cause, { why: "receiving", from: names }));
  }
}
