import { PLAIN_SHAPE } from "../../model/intern.ts";
import type { Nomination } from "../../model/plan.ts";
import type { PodShape } from "../../model/pod.ts";
import type { NodeInfo } from "../../scheduling/cluster-simulation.ts";
import type { PlanContext } from "../context.ts";
import type { Admission } from "./assignments.ts";
import type { AssumedPods, ScaleUpContext } from "./context.ts";
import { countWaiting, type Demand } from "./equivalence-groups.ts";

/** Each costs two calls, and more whenever the scheduler clears it. */
const MOST_PODS = 1000;

/** Only its preemption makes the scheduler clear a nomination that is of no use, which would else hold room for ever. */
const takesNomination = ({ preempts, schedulerName }: PodShape): boolean =>
  preempts && schedulerName === PLAIN_SHAPE.schedulerName;

export class Nominations {
  /** The upcoming nodes that pods may be nominated for. */
  readonly names: ReadonlyMap<NodeInfo, string>;
  /** Every waiting pod will be nominated, so none needs slack for the scheduler's random choices. */
  readonly coverAll: boolean;
  readonly #context: PlanContext;

  constructor(context: ScaleUpContext, demand: Demand) {
    const enabled = context.settings.scaleUp.nominate && countWaiting(demand) <= MOST_PODS;
    this.names = enabled ? context.projected.names : new Map();
    this.coverAll = enabled && demand.every(({ sample }) => takesNomination(sample.shape));
    this.#context = context;
  }

  /** Who gets an assigned place first, so that nominations stay as they are: the node's nominees, then nobody's. */
  get precedence(): Admission[] {
    if (this.names.size === 0) return [];
    return [
      (pod, host) => pod.nominatedNodeName !== undefined && pod.nominatedNodeName === this.names.get(host),
      (pod) => pod.nominatedNodeName === undefined,
    ];
  }

  of(assumed: AssumedPods): Nomination[] {
    if (this.names.size === 0) return [];
    // A nomination for a node that exists may be the scheduler's own: after a preemption, or from 1.35 while it binds.
    const isTaken = (planned: string, node = ""): boolean =>
      node !== planned && this.#context.cluster.get("nodes", node) !== undefined;
    return [...assumed].flatMap(([pod, host]) => {
      const node = this.names.get(host);
      return node !== undefined && takesNomination(pod.shape) && !isTaken(node, pod.nominatedNodeName)
        ? { pod, node }
        : [];
    });
  }
}
