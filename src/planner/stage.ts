import type { Cluster } from "../model/cluster.ts";
import type { NodeTemplate } from "../model/group.ts";
import { belongsToNode, type Pod } from "../model/pod.ts";
import { DELETION_TAINT, hasTaint, type Taint } from "../model/taints.ts";
import { type Host, Placement } from "../scheduling/placement.ts";
import type { Draft } from "./draft.ts";
import { FutureNodes } from "./future-node.ts";
import type { Fleet, Pool } from "./survey/fleet.ts";
import { zoneOf } from "./survey/prediction/zones.ts";

export const DRAINING: Taint = { key: DELETION_TAINT, value: "", effect: "NoSchedule" };

/** The cluster as it will be once what is under way has happened. Growing and shrinking both try their moves on it. */
export class Stage {
  readonly cluster: Cluster;
  readonly placement: Placement;
  readonly futures: FutureNodes;
  /** Ready nodes that are staying. */
  readonly existing: Host[] = [];
  /** Nodes that are on their way, those bought in this pass included. */
  readonly upcoming = new Map<Host, Pool>();
  /** What upcoming nodes are called, or probably will be. */
  readonly names = new Map<Host, string>();
  /** For pods that are placed here and not in the cluster: what their room is kept for. */
  readonly holders = new Map<Pod, string>();

  constructor(draft: Draft, fleet: Fleet) {
    this.cluster = draft.cluster;
    this.placement = new Placement(draft.cluster);
    this.futures = new FutureNodes(draft.cluster);
    for (const { node, state, pool } of fleet.members.values()) {
      const host = this.placement.host(node.key);
      if (!host) continue;
      const removal = draft.memory.removals.get(node.key);
      if (state === "deleting" || removal?.phase === "drained") this.placement.drop(host);
      else if (removal) this.placement.taint(host, DRAINING);
      else if (state === "starting" && pool) this.#finishStarting(host, pool);
      else if (state === "ready" && !hasTaint(node.taints, DELETION_TAINT)) this.existing.push(host);
    }
    for (const pool of fleet.pools) {
      const names = pool.unregistered.flatMap(({ likelyNodeName: name, failure }) =>
        name === undefined || failure || fleet.members.has(name) ? [] : name,
      );
      for (let i = 0; i < pool.expected; i++) this.#expect(pool, names[i], pool.variants[i % pool.variants.length]);
    }
  }

  /** Adds a node of the pool to the placement, if its next node can be predicted. */
  open(pool: Pool, template = pool.template): Host | undefined {
    return template && this.placement.add(this.futures.next(pool, template));
  }

  /** Runs `inspect` on an empty node of the pool, and leaves no trace. */
  probe<Result>(pool: Pool, inspect: (host: Host) => Result, template = pool.template): Result | undefined {
    const mark = this.placement.mark();
    const host = this.open(pool, template);
    const result = host && inspect(host);
    this.placement.rollback(mark);
    return result;
  }

  #expect(pool: Pool, name: string | undefined, template: NodeTemplate | undefined): Host | undefined {
    const host = this.open(pool, template);
    if (host) this.upcoming.set(host, pool);
    if (host && name !== undefined) this.names.set(host, name);
    return host;
  }

  #finishStarting(host: Host, pool: Pool): void {
    const early = [...this.placement.podsOn(host)].filter((pod) => !belongsToNode(pod));
    this.placement.drop(host);
    const inItsZone = pool.variants.find((variant) => zoneOf(variant) === zoneOf(host.node));
    const started = this.#expect(pool, host.name, inItsZone);
    if (started) for (const pod of early) this.placement.place(pod, started);
  }
}
