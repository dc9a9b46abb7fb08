import { type Labels, labelOf } from "../../model/labels.ts";
import type { Snapshot } from "../../model/plan.ts";
import type { LimitObstacle } from "../../model/reasons.ts";
import { gpuCountOf, gpuResourceOf, type Resources } from "../../model/resources.ts";
import type { NodeGroupState, NodeWithGroup } from "./cluster-state.ts";

/** A node or a template. */
export interface Machine {
  readonly labels: Labels;
  readonly capacity: Resources;
}

/** A bound on a sum over nodes. */
export interface Limit {
  /** What a pod that it holds back is told. */
  readonly obstacle: LimitObstacle;
  readonly min: number;
  readonly max: number;
  readonly ofNode: (member: NodeWithGroup) => number;
  /** What the group's next node adds. */
  readonly ofNewNode: (group: NodeGroupState) => number;
}

export const UNKNOWN_MACHINE: Machine = { labels: {}, capacity: {} };

export const gpusOfType = ({ cloud }: Snapshot, type: string, { labels, capacity }: Machine): number =>
  (labelOf(labels, cloud.gpuLabel ?? "") ?? gpuResourceOf(capacity)) === type ? gpuCountOf(capacity) : 0;
