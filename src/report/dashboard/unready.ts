/** Since when each unready node has been so, and what comes next for it. */

import { type Node, UNREADY_CONDITIONS } from "../../model/node.ts";
import type { NodeVerdict } from "../../model/plan.ts";
import type { Pass } from "../../ports/observer.ts";
import { isUnneeded } from "../findings.ts";
import { explainNode } from "../wording/node.ts";
import { type Explanation, span } from "../wording/phrases.ts";
import { momentText } from "./moment.ts";

interface Since {
  readonly atMs: number;
  /** It was unready in the first pass, and does not say since when. */
  readonly orEarlier: boolean;
}

export interface Prospect extends Explanation {
  /** What will happen if nobody acts, as a clause. */
  readonly next?: string | undefined;
}

function symptomOf({ ready, conditions = {} }: Node): string {
  if (ready) return " (a taint says so, or its GPU is not offered)";
  if (conditions.Ready === "Unknown") return " (its kubelet does not answer)";
  const type = UNREADY_CONDITIONS.find((each) => conditions[each] === "True");
  return type ? ` (${type})` : "";
}

function prospectOf({ reason, group }: NodeVerdict, node: Node | undefined, pass: Pass): Omit<Prospect, "cause"> {
  const { plan, settings, nowMs } = pass;
  if (reason.kind === "unneeded")
    return { next: `it is removed in ${span(reason.untilMs - nowMs)}, unless it recovers` };
  if (reason.kind === "utilized") {
    const { unreadyMs = settings.groupDefaults.unreadyMs } =
      plan.groups.find((status) => status.group.id === group)?.group.options ?? {};
    const eviction = node?.taints.some(({ effect }) => effect === "NoExecute")
      ? "Kubernetes evicts the pods that do not tolerate its taints, and "
      : "";
    return {
      next: `${eviction}Bellows removes it ${span(unreadyMs)} after its pods have left`,
      cure: "repair the node, or delete its pods",
    };
  }
  const { cause, cure } = explainNode({ ...reason, unready: false }, nowMs);
  return { next: isUnneeded(reason) ? cause : `it stays for now, as ${cause}`, cure };
}

export class UnreadyNodes {
  #since: ReadonlyMap<string, Since> | undefined;

  passed({ plan, snapshot, nowMs }: Pass): void {
    const before = this.#since;
    const since = new Map<string, Since>();
    for (const [name, { state }] of plan.nodes) {
      if (state !== "unready") continue;
      const toldMs = snapshot.cluster.get("nodes", name)?.unreadySinceMs;
      since.set(name, before?.get(name) ?? { atMs: toldMs ?? nowMs, orEarlier: !before && toldMs === undefined });
    }
    this.#since = since;
  }

  /** Why a node stays or goes. The load of an unready one is beside the point. */
  explain(name: string, verdict: NodeVerdict, pass: Pass): Prospect {
    const since = this.#since?.get(name);
    if (!since) return explainNode(verdict.reason, pass.nowMs);
    const node = pass.snapshot.cluster.get("nodes", name);
    const when = `${momentText(since.atMs)}${since.orEarlier ? " or earlier" : ""}`;
    return {
      cause: `it has been unready since ${when}${node ? symptomOf(node) : ""}`,
      ...prospectOf(verdict, node, pass),
    };
  }
}
