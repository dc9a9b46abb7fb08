/** One node, pod or group as the latest pass has it. */

import { HOUR_MS } from "../../model/duration.ts";
import { INSTANCE_TYPE_LABEL, labelOf, ZONE_LABEL } from "../../model/labels.ts";
import { belongsToNode, type Pod, podPath } from "../../model/pod.ts";
import { topWorkloadOf } from "../../model/pod-workload.ts";
import { formatAmount } from "../../model/quantity.ts";
import { amountOf, CPU, type Resources } from "../../model/resources.ts";
import { surplusSinceMs } from "../../model/steering.ts";
import type { Pass } from "../../ports/observer.ts";
import { priceText } from "../wording/action.ts";
import { describeRoll } from "../wording/lifecycle.ts";
import { counted, dollars, span } from "../wording/phrases.ts";
import { explainPod } from "../wording/pod.ts";
import { remedyFor } from "../wording/remedy.ts";
import { isSurplus } from "../wording/surplus.ts";
import { nodeProspect, podTones, type Tone } from "./causes.ts";
import { DAY_MS } from "./history.ts";
import { momentText } from "./moment.ts";
import type { Prospect, UnreadyNodes } from "./unready.ts";
import { awaitedIn, machineText, sizeParts, troubleOf, useOf } from "./view.ts";

export const SUBJECT_KINDS = ["node", "pod", "group"] as const;

export interface Subject {
  readonly kind: (typeof SUBJECT_KINDS)[number];
  /** A pod's is `namespace/name`. */
  readonly name: string;
}

export interface Fact {
  readonly label: string;
  readonly text: string;
  /** The subject that the text names, as a part of the page's address. */
  readonly to?: Partial<Record<Subject["kind"], string>> | undefined;
}

export interface Present {
  readonly tone: Tone;
  /** Where the name of the tone would not do. */
  readonly status?: string | undefined;
  readonly why?: (Prospect & { readonly command?: string | undefined }) | undefined;
  readonly facts: readonly Fact[];
  readonly pods: readonly { readonly name: string; readonly note: string }[];
}

const MOST_PODS = 1000;

const fact = (label: string, text: string | false | undefined, to?: Fact["to"]): Fact[] =>
  text ? [{ label, text, to }] : [];

const joined = (parts: readonly (string | false | undefined)[]): string => parts.filter(Boolean).join(" · ");

const requestsText = (requests: Resources): string =>
  joined(Object.entries(requests).map(([resource, amount]) => formatAmount(resource, amount))) || "nothing";

function ageText(createdMs: number, nowMs: number): string {
  const ageMs = nowMs - createdMs;
  const days = `${Math.floor(ageMs / DAY_MS)}d${Math.floor((ageMs % DAY_MS) / HOUR_MS)}h`;
  return `${ageMs < 2 * DAY_MS ? span(ageMs) : days}, since ${momentText(createdMs)}`;
}

/** The largest first, and last those that every node has. */
function podRows(pods: Iterable<Pod>): Present["pods"] {
  const cpuOf = (pod: Pod): number => (belongsToNode(pod) ? -1 : amountOf(pod.shape.requests, CPU));
  const sorted = [...pods].sort((a, b) => cpuOf(b) - cpuOf(a) || a.createdMs - b.createdMs);
  return sorted.slice(0, MOST_PODS).map((pod) => ({
    name: podPath(pod),
    note: joined([
      pod.deletionMs !== undefined && "terminating",
      belongsToNode(pod) && (pod.traits.daemon ? "daemon" : "static"),
      requestsText(pod.shape.requests),
    ]),
  }));
}

function presentNode(name: string, pass: Pass, unready: UnreadyNodes): Present | undefined {
  const { plan, snapshot, nowMs } = pass;
  const [verdict, node] = [plan.nodes.get(name), snapshot.cluster.get("nodes", name)];
  if (!verdict || !node) return undefined;
  const { group, pricePerHour: perHour, reason } = verdict;
  const { requested, pods } = snapshot.cluster.loadOf(name);
  const { cpu, memory, gpu } = useOf(requested, node.allocatable);
  const source = plan.groups.find((status) => status.group.id === group)?.price?.source;
  const [type, zone] = [INSTANCE_TYPE_LABEL, ZONE_LABEL].map((label) => labelOf(node.labels, label));
  const [tone, prospect] = nodeProspect(name, verdict, pass, unready);
  return {
    tone,
    why: { ...prospect, command: remedyFor(name, reason) },
    facts: [
      ...fact("Group", group, group === undefined ? undefined : { group }),
      ...fact("Machine", joined([type, ...sizeParts(node.capacity), zone])),
      ...fact("Price", source ? priceText({ perHour, source }) : `${dollars(perHour)} an hour`),
      ...fact("Age", ageText(node.createdMs, nowMs)),
      ...fact("Surplus", isSurplus(node) && ageText(surplusSinceMs(node), nowMs)),
      ...fact("Requests", joined([`CPU ${cpu}%`, `memory ${memory}%`, gpu !== undefined && `GPU ${gpu}%`])),
    ],
    pods: podRows(pods),
  };
}

/** The pods that exist, of these names. A pod that is being replaced by its namesake gives way to that. */
export function podsNamed({ snapshot }: Pass, paths: readonly string[]): Map<string, Pod> {
  const names = new Set(paths.map((path) => path.slice(path.indexOf("/") + 1)));
  const found = new Map<string, Pod>();
  if (names.size === 0) return found;
  for (const pod of snapshot.cluster.all("pods").values()) if (names.has(pod.name)) found.set(podPath(pod), pod);
  return found;
}

function boundStatus({ deletionMs, phase, nodeName }: Pod): Pick<Present, "tone" | "status"> {
  if (phase === "finished") return { tone: "resting", status: "Finished" };
  if (deletionMs !== undefined) return { tone: "leaving", status: "Terminating" };
  if (phase === "running") return { tone: "busy", status: "Running" };
  return { tone: "coming", status: nodeName === undefined ? "Pending" : "Starting" };
}

function presentPod(path: string, pass: Pass): Present | undefined {
  const { plan, nowMs } = pass;
  const pod = podsNamed(pass, [path]).get(path);
  if (!pod) return undefined;
  const { nodeName: node, key } = pod;
  const waiting = node === undefined ? plan.pods.find(({ pods }) => pods.some((each) => each.key === key)) : undefined;
  const workload = topWorkloadOf(pod);
  return {
    ...(waiting
      ? { tone: podTones(plan, nowMs)(waiting.reason), why: explainPod(waiting.reason, nowMs) }
      : boundStatus(pod)),
    facts: [
      ...fact("Node", node, node === undefined ? undefined : { node }),
      ...fact("Workload", workload.kind !== "Pod" && `${workload.kind} ${workload.name}`),
      ...fact("Requests", requestsText(pod.shape.requests)),
      ...fact("Age", ageText(pod.createdMs, nowMs)),
    ],
    pods: [],
  };
}

function presentGroup(id: string, { plan, nowMs }: Pass): Present | undefined {
  const status = plan.groups.find(({ group }) => group.id === id);
  if (!status) return undefined;
  const { group, counts, roll } = status;
  const [why, awaited] = [troubleOf(status, nowMs), awaitedIn(status)];
  const states = (["ready", "starting", "unready", "suspended", "deleting"] as const).filter(
    (each) => counts[each] > 0,
  );
  const calm =
    awaited > 0 ? ({ tone: "coming", status: "Growing" } as const) : ({ tone: "busy", status: "Healthy" } as const);
  return {
    ...(why ? { tone: "stuck", status: "Cannot grow", why } : calm),
    facts: [
      ...fact("Size", !group.error && `${group.target}, of at least ${group.min} and at most ${group.max}`),
      ...fact("Nodes", joined(states.map((state) => `${counts[state]} ${state}`)) || "none"),
      ...fact(
        "On order",
        awaited > 0 && `${counted(awaited, "node")} that ${awaited === 1 ? "has" : "have"} not joined yet`,
      ),
      ...fact("Overdue", counts.longUnregistered > 0 && `${counted(counts.longUnregistered, "machine")} never joined`),
      ...fact("Machine", machineText(status)),
      ...fact("Roll", roll && describeRoll(roll)),
    ],
    pods: podRows(plan.pods.flatMap(({ pods, reason }) => ("group" in reason && reason.group === id ? pods : []))),
  };
}

/** Undefined for what is not in the cluster. */
export function presentOf({ kind, name }: Subject, pass: Pass, unready: UnreadyNodes): Present | undefined {
  return { node: presentNode, pod: presentPod, group: presentGroup }[kind](name, pass, unready);
}
