/** kube-scheduler keeps room for a pod on the node that it is nominated for, so a plan can be held to. */
import { PLAIN_SHAPE } from "../../model/intern.ts";
import type { Nomination } from "../../model/plan.ts";
import type { PodShape } from "../../model/pod.ts";
import type { Host } from "../../scheduling/placement.ts";
import type { Draft } from "../draft.ts";
import type { Stage } from "../stage.ts";
import { countWaiting, type Demand } from "./demand.ts";
import type { Admission, Seats } from "./seating.ts";

/** Each costs two calls, and more whenever the scheduler clears it. */
const MOST_PODS = 1000;

/** Only its preemption makes the scheduler clear a nomination that is of no use, which would else hold room for ever. */
const takesNomination = ({ preempts, schedulerName }: PodShape): boolean =>
  preempts && schedulerName === PLAIN_SHAPE.schedulerName;

export class Nominations {
  /** The upcoming nodes that pods may be nominated for. */
  readonly names: ReadonlyMap<Host, string>;
  /** Every waiting pod will be nominated, so none needs slack for the scheduler's whims. */
  readonly coverAll: boolean;
  readonly #draft: Draft;

  constructor(draft: Draft, stage: Stage, demands: readonly Demand[]) {
    const enabled = draft.settings.grow.nominate && countWaiting(demands) <= MOST_PODS;
    this.names = enabled ? stage.names : new Map();
    this.coverAll = enabled && demands.every(({ sample }) => takesNomination(sample.shape));
    this.#draft = draft;
  }

  /** Who gets a booked seat first, so that nominations stay as they are: the node's nominees, then nobody's. */
  get precedence(): Admission[] {
    if (this.names.size === 0) return [];
    return [
      (pod, host) => pod.nominatedNodeName !== undefined && pod.nominatedNodeName === this.names.get(host),
      (pod) => pod.nominatedNodeName === undefined,
    ];
  }

  of(seats: Seats): Nomination[] {
    if (this.names.size === 0) return [];
    // A nomination for a node that exists may be the scheduler's own: after a preemption, or from 1.35 while it binds.
    const isTaken = (planned: string, node = ""): boolean =>
      node !== planned && this.#draft.cluster.get("nodes", node) !== undefined;
    return [...seats].flatMap(([pod, host]) => {
      const node = this.names.get(host);
      return node !== undefined && takesNomination(pod.shape) && !isTaken(node, pod.nominatedNodeName)
        ? { pod, node }
        : [];
    });
  }
}
