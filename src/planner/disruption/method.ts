import type { Command } from "../../model/command.ts";
import type { NodeReason } from "../../model/reasons.ts";
import type { PlanContext } from "../context.ts";
import type { ScaleUpResult } from "../scaleup/scale-up.ts";
import type { ProjectedCluster } from "../simulation/projected-cluster.ts";
import type { StateContext } from "../state/cluster-state.ts";
import type { Ledger, Proposal } from "./ledger.ts";
import type { ManagedNode } from "./nodes.ts";

export interface DisruptionContext extends StateContext {
  readonly projected: ProjectedCluster;
  readonly ledger: Ledger;
  readonly scaleUp: ScaleUpResult;
}

/** A managed node that nothing keeps but, perhaps, its pods or a minimum. */
export interface Candidate {
  readonly member: ManagedNode;
  /** It is at or under its utilization threshold. */
  readonly isUnderused: boolean;
  /** It runs no pod but daemon, static and expendable ones. */
  readonly isEmpty: boolean;
}

/** Why a command stops early. */
export interface Abort {
  readonly why: string;
  /** The same command could start again at once and fail alike, so it needs a back-off. */
  readonly mayRecur: boolean;
}

/** A command that has moved all its pods, or was aborted, in this pass. */
export interface Ending {
  readonly command: Command;
  readonly abort?: Abort | undefined;
}

/** A method's wish that the methods after it leave these nodes alone. */
export interface Hold {
  readonly kind: "hold";
  readonly nodes: readonly string[];
  readonly reason: NodeReason;
}

/** Why a method does not remove these nodes yet, though it means to. The methods after it may. */
export interface Wait extends Omit<Hold, "kind"> {
  readonly kind: "wait";
}

export interface MethodInput extends DisruptionContext {
  /** Those that are still unclaimed. The underused come first, in the order in which they should go. */
  readonly candidates: readonly Candidate[];
  /** Of this method's commands. */
  readonly endings: readonly Ending[];
}

/** One reason to remove nodes. It only proposes: the ledger grants, and `commands.ts` acts. */
export interface Method {
  /** Stored in its commands, so it must not change between releases. */
  readonly name: string;
  /** Each proposal is granted or refused before the next is asked for. */
  propose(context: MethodInput): Iterable<Proposal | Hold | Wait>;
  /** Why a node of one of its commands should stay after all. */
  abortReason?(context: PlanContext, member: ManagedNode): string | undefined;
  /** It reads `endings` and backs itself off, so the nodes of its aborted commands are not backed off one by one. */
  readonly hasOwnBackoff?: boolean;
  /** Gives a node a truer explanation than the one found so far. */
  explain?(context: DisruptionContext): (member: ManagedNode, reason: NodeReason) => NodeReason | undefined;
}
