/** Everything that waits or stays, by cause, dearest first. */
import type { Cluster } from "../model/cluster.ts";
import type { Plan } from "../model/plan.ts";
import { podPath } from "../model/pod.ts";
import { estimatePerHour } from "../planner/state/price.ts";
import { faultsIn } from "../report/findings.ts";
import { explainBuffer, explainRequest } from "../report/wording/batch.ts";
import { explainNode } from "../report/wording/node.ts";
import { counted, dollars, type Explanation, someOf } from "../report/wording/phrases.ts";
import { isSurplus, WHY_SURPLUS } from "../report/wording/surplus.ts";
import { nodeTopic, podTopic, type Topic } from "../report/wording/topics.ts";
import { getOrCreate } from "../scheduling/memo.ts";
import { explainWait } from "./explain-pod.ts";
import { capitalized, type Page, type Row } from "./views/page.ts";

/** `cause` and `cure` are those of the first name. */
export interface Cause extends Topic, Explanation {
  readonly names: string[];
  /** For nodes, their price. For pods, an estimate of what the room that they ask for would cost. */
  perHour: number;
}

export interface Overview {
  readonly pods: readonly Cause[];
  readonly nodes: readonly Cause[];
  /** The nodes that pods are steered away from. */
  readonly surplus: readonly string[];
  /** ProvisioningRequests and CapacityBuffers. */
  readonly batch: readonly (Explanation & { readonly name: string })[];
  readonly warnings: readonly string[];
}

class Causes {
  readonly #byTopic = new Map<string, Cause>();

  add(topic: Topic, explain: () => Explanation, name: string, perHour: number): void {
    const cause = getOrCreate(
      this.#byTopic,
      topic.id,
      (): Cause => ({ ...topic, perHour: 0, ...explain(), names: [] }),
    );
    cause.names.push(name);
    cause.perHour += perHour;
  }

  list(): Cause[] {
    return [...this.#byTopic.values()].sort((a, b) => Number(b.stuck) - Number(a.stuck) || b.perHour - a.perHour);
  }
}

/** A forecast does not steer, and so gives no `cluster`. */
export function overviewOf(plan: Plan, nowMs: number, cluster?: Cluster): Overview {
  const [pods, nodes] = [new Causes(), new Causes()];
  for (const { pods: alike, reason } of plan.pods) {
    const topic = podTopic(reason);
    for (const pod of alike)
      pods.add(topic, () => explainWait(plan, pod, reason, nowMs), podPath(pod), estimatePerHour(pod.shape.requests));
  }
  for (const [name, { reason, pricePerHour }] of plan.nodes) {
    nodes.add(nodeTopic(reason), () => explainNode(reason, nowMs), name, pricePerHour);
  }
  const batch = [
    ...plan.batch.requests.map(({ request, state }) => ({
      name: `ProvisioningRequest ${request.key}`,
      ...explainRequest(state, nowMs),
    })),
    ...plan.batch.buffers.map(({ buffer, state }) => ({
      name: `CapacityBuffer ${buffer.key}`,
      ...explainBuffer(state, nowMs),
    })),
  ];
  const surplus = [...plan.nodes.keys()].filter((name) => isSurplus(cluster?.get("nodes", name)));
  const warnings = faultsIn(plan).map(({ message }) => message);
  return { pods: pods.list(), nodes: nodes.list(), surplus, batch, warnings };
}

const rowOf = ({ title, names, perHour, stuck, cause, cure }: Cause): Row => ({
  cells: [title, names.length, dollars(perHour), someOf(names)],
  details: stuck
    ? [
        ["Why:  ", `${names.length > 1 ? `for ${names[0]}, ` : ""}${cause}.`],
        ["Cure: ", cure && `${cure}.`, "green"],
      ]
    : [],
});

export const stuckIn = (causes: readonly Cause[]): { count: number; perHour: number } =>
  causes
    .filter(({ stuck }) => stuck)
    .reduce((sum, { names, perHour }) => ({ count: sum.count + names.length, perHour: sum.perHour + perHour }), {
      count: 0,
      perHour: 0,
    });

export function stuckText({ pods, nodes }: Overview): string {
  const [waiting, held] = [stuckIn(pods), stuckIn(nodes)];
  const podsPart = waiting.count > 0 ? `${counted(waiting.count, "pod")} stuck` : "No pod stuck";
  const nodesPart =
    held.count > 0 ? `${counted(held.count, "node")} held, at ${dollars(held.perHour)} an hour` : "no node held";
  return `${podsPart}, and ${nodesPart}.`;
}

export function showCauses(page: Page, { pods, nodes, surplus, batch, warnings }: Overview): void {
  if (pods.length > 0)
    page.heading("Waiting pods").table(["CAUSE", ">PODS", ">ROOM AN HOUR", "NAMES"], pods.map(rowOf));
  if (nodes.length > 0) page.heading("Nodes").table(["CAUSE", ">NODES", ">AN HOUR", "NAMES"], nodes.map(rowOf));
  if (surplus.length > 0) page.blank().item("Surplus: ", `${someOf(surplus)}. ${capitalized(WHY_SURPLUS)}.`);
  if (batch.length > 0) page.heading("Room asked for in advance");
  for (const { name, cause, cure } of batch)
    page.item("  ", `${name}: ${cause}.`).item("      Cure: ", cure && `${cure}.`, "green");
  page.blank();
  for (const warning of warnings) page.item("Warning: ", warning, "yellow");
  page.blank().line("For one of them: bellows explain pod/NAMESPACE/NAME, or bellows explain node/NAME.", "dim");
}

export function showOverview(page: Page, overview: Overview): void {
  showCauses(page.heading(stuckText(overview)), overview);
}
