import type { Outcome } from "../../model/group.ts";
import type { Action, GroupWrite, Plan, Price } from "../../model/plan.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import { counted, dollars, someOf, span } from "./phrases.ts";

type Grow = Extract<GroupWrite, { kind: "grow" }>;

/** "pod shop/api-1", or "12 pods (shop/api-1, shop/api-2 and 10 more)". */
export function podsText(pods: readonly Pod[]): string {
  const names = someOf(pods.slice(0, 3).map(podPath), pods.length);
  if (pods.length === 0) return "no pods";
  return pods.length === 1 ? `pod ${names}` : `${pods.length} pods (${names})`;
}

/** The pods that this plan grows the group for. */
export const podsBoughtFor = (plan: Plan, group: string): Pod[] =>
  plan.pods.flatMap(({ pods, reason }) => (reason.kind === "buying" && reason.group === group ? pods : []));

const PRICE_SOURCES: Record<Price["source"], string> = {
  override: "the policy file's price",
  provider: "the cloud's price",
  estimate: "an estimate",
};

export const priceText = ({ perHour, source }: Price, nodes = 1): string =>
  `${dollars(perHour * nodes)} an hour (${PRICE_SOURCES[source]})`;

export const PURPOSES: Record<Grow["why"], string> = {
  pods: "for pods that need room",
  "min-size": "to reach its minimum",
  "scheduled-minimum": "to reach its scheduled minimum",
  headroom: "to keep headroom",
  consolidation: "to replace dearer nodes",
  replacement: "to replace nodes that must go",
  interruption: "for the pods of nodes that the cloud is about to end",
  proactive: "for pods that their controllers have yet to create",
  "provisioning-request": "for a ProvisioningRequest",
};

/** What a write does and why, such as "Growing large from 2 to 5 for 12 pods (...)". */
export function describeWrite(write: GroupWrite, plan: Plan): string {
  switch (write.kind) {
    case "grow": {
      const pods = write.why === "pods" ? podsBoughtFor(plan, write.group) : [];
      const price = plan.groups.find(({ group }) => group.id === write.group)?.price;
      const purpose = pods.length > 0 ? `for ${podsText(pods)}` : PURPOSES[write.why];
      const cost = price ? `, at ${priceText(price, write.to - write.from)}` : "";
      return `Growing ${write.group} from ${write.from} to ${write.to} ${purpose}${cost}`;
    }
    case "trim":
      return `Lowering ${write.group} from ${write.from} to ${write.to}, as the cloud has not delivered the rest`;
    case "remove": {
      if (write.why === "drained") return `Deleting ${someOf(write.nodes)} from ${write.group}, now drained`;
      const fate = write.why === "failed" ? "failed to launch" : "never joined the cluster";
      return `Deleting ${counted(write.instances.length, "machine")} of ${write.group} that ${fate} (${someOf(write.instances)})`;
    }
  }
}

const INFINITIVES: Record<string, string> = { Growing: "grow", Lowering: "lower", Deleting: "delete" };

/** Completes "Bellows would ...". Undefined for an action that changes no group. */
export function describeIntent(action: Action, plan: Plan): string | undefined {
  switch (action.kind) {
    case "grow":
    case "trim":
    case "remove":
      return describeWrite(action, plan).replace(/^\w+/, (verb) => INFINITIVES[verb] ?? verb);
    case "create-group":
      return `create a group of ${action.machineType}`;
    case "delete-group":
      return `delete group ${action.group}`;
    default:
      return undefined;
  }
}

/** Why a call to the cloud did not go through; undefined when it did. */
export function describeSetback(outcome: Outcome): string | undefined {
  switch (outcome.kind) {
    case "accepted":
      return undefined;
    case "refused":
      return `the cloud refused (${outcome.why}): ${outcome.message}`;
    case "throttled":
      return `the cloud is throttling calls for ${span(outcome.retryAfterMs)}`;
    case "unknown":
      return `the outcome is unknown, so the group is read before another try: ${outcome.message}`;
  }
}

/** A stale size or a throttled call is tried again shortly; neither says that anything is broken. */
export const isFailure = (outcome: Outcome): boolean =>
  outcome.kind === "unknown" || (outcome.kind === "refused" && outcome.why !== "stale");
