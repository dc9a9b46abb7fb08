import type { Pod } from "../../model/pod.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import type { FirstFitIndex } from "../simulation/first-fit.ts";
import type { ProjectedCluster } from "../simulation/projected-cluster.ts";
import type { NodeGroupState, StateContext } from "../state/cluster-state.ts";
import type { Expanders } from "./expanders.ts";
import type { FitMatrix, NodeGroupOption } from "./fit-matrix.ts";
import type { Objective } from "./objectives.ts";
import type { PlannedNodes } from "./planned-nodes.ts";

export interface ScaleUpContext extends StateContext {
  readonly projected: ProjectedCluster;
  /** False while the cluster as a whole may not grow. */
  readonly mayGrow: boolean;
  /** The groups that nothing blocks, though they may be at their maximum. */
  readonly growable: readonly NodeGroupState[];
  readonly expanders: Expanders;
  readonly priorityOf: (groupId: string) => number;
}

/** The node on which each pending pod is assumed to land. */
export type AssumedPods = Map<Pod, NodeInfo>;

/** The nodes that this pass asks the cloud for. */
export type BoughtNodes = ReadonlyMap<NodeInfo, NodeGroupState>;

/** One try at buying for a set of pods. */
export interface Attempt extends ScaleUpContext {
  readonly objective: Objective;
  readonly plannedNodes: PlannedNodes;
  readonly assumed: AssumedPods;
  /** The nodes that exist or were on their way already. */
  readonly oldNodes: FirstFitIndex;
  /** The planned nodes. */
  readonly newNodes: FirstFitIndex;
}

/** An attempt, once its pods have been measured against the groups. */
export interface Estimation extends Attempt {
  readonly matrix: FitMatrix;
  /** A cache of the groups that may share a scale-up with each. */
  readonly similar: Map<NodeGroupOption, NodeGroupOption[]>;
}
