/**
 * `--replace-outdated-nodes`. A roll stores nothing: what it knows of the new template, it reads from the nodes that
 * were made from it. So it goes on by itself once they are well, or once the template is changed again.
 */
import { MINUTE_MS } from "../../../../model/duration.ts";
import type { Roll } from "../../../../model/lifecycle.ts";
import { belongsToNode } from "../../../../model/pod.ts";
import type { PlanContext } from "../../../context.ts";
import { activeBackoff } from "../../../state/backoff.ts";
import type { NodeGroupState, NodeWithGroup } from "../../../state/cluster-state.ts";
import type { Cause } from "./cause.ts";

/** A pod that is not ready this long after it was made counts against its node. */
const POD_START_MS = 5 * MINUTE_MS;
/** The roll stops when more than this share of the new nodes that can be judged have failed. */
const TOLERATED_SHARE = 0.2;

const isOutdated = ({ instance, state }: NodeWithGroup): boolean => instance?.outdated === true && state !== "deleting";

const newNodesOf = ({ members }: NodeGroupState): NodeWithGroup[] =>
  members.filter((member) => member.state !== "deleting" && !isOutdated(member));

type Trial = "passed" | "unready" | "pods-unready" | "running" | "unused";

/** A node has passed when most of its pods are ready. */
function trialOf(context: PlanContext, { node, state }: NodeWithGroup): Trial {
  if (state !== "ready") return state === "unready" ? "unready" : state === "starting" ? "running" : "unused";
  const pods = [...context.cluster.loadOf(node.key).pods].filter(
    (pod) => !belongsToNode(pod) && pod.phase !== "finished" && pod.deletionMs === undefined,
  );
  if (pods.length === 0) return "unused";
  const deadlines = pods.filter(({ ready }) => !ready).map(({ createdMs }) => createdMs + POD_START_MS);
  if (2 * deadlines.length < pods.length) return "passed";
  for (const deadlineMs of deadlines) context.requeueAt(deadlineMs);
  return 2 * deadlines.filter((deadlineMs) => context.nowMs >= deadlineMs).length >= pods.length
    ? "pods-unready"
    : "running";
}

/** What is wrong with the nodes that the group makes now. */
function faultOf(context: PlanContext, group: NodeGroupState): string | undefined {
  const trials = newNodesOf(group).map((member) => ({ name: member.node.key, trial: trialOf(context, member) }));
  const passed = trials.filter(({ trial }) => trial === "passed").length;
  const failed = trials.filter(({ trial }) => trial === "unready" || trial === "pods-unready");
  const [first] = failed;
  if (first && failed.length > TOLERATED_SHARE * (passed + failed.length))
    return first.trial === "unready"
      ? `new node ${first.name} is not ready`
      : `pods do not become ready on new node ${first.name}`;
  const failure = passed === 0 ? activeBackoff(context, group)?.failure : undefined;
  return failure?.kind === "other" ? failure.message : undefined;
}

/** Undefined unless Bellows has outdated nodes to replace in the group. */
export function rollOf(context: PlanContext, group: NodeGroupState): Roll | undefined {
  if (!context.settings.lifecycle.replaceOutdated || group.reading.rollingItself !== undefined) return undefined;
  const names = group.members.filter(isOutdated).map(({ node }) => node.key);
  if (names.length === 0) return undefined;
  const going = new Set([...context.stored.commands.values()].flatMap(({ nodes }) => nodes));
  return {
    outdated: names.length,
    upToDate: newNodesOf(group).length,
    replacing: names.filter((name) => going.has(name)).length,
    stopped: faultOf(context, group),
  };
}

export const outdated: Cause<"outdated"> = {
  name: "outdated",

  review(context) {
    if (!context.settings.lifecycle.replaceOutdated) return undefined;
    return {
      isDue: isOutdated,
      stopOf(group) {
        const { rollingItself } = group.reading;
        if (rollingItself !== undefined) return { why: "cloud-rolls", how: rollingItself };
        const fault = faultOf(context, group);
        if (fault === undefined) return undefined;
        const message = `The replacement of outdated nodes in group ${group.id} has stopped: ${fault}. Check the group's template.`;
        context.warn("RollStopped", message, group.id);
        return { why: "roll-stopped", fault };
      },
    };
  },

  // Nodes go one at a time until a new one has shown that it runs pods.
  waitOf(context, group) {
    const trials = newNodesOf(group).map((member) => trialOf(context, member));
    if (trials.includes("passed")) return undefined;
    const isOnTrial = trials.includes("running") || context.ledger.nodeBudgets.disruptedIn(group).methods.length > 0;
    return isOnTrial ? { why: "first-node" } : undefined;
  },
};
