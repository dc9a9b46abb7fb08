/** Settings under which the autoscaler runs and does not scale, and all that it would warn of. */
import type { Plan } from "../../model/plan.ts";
import { DEFAULT_PROFILE } from "../../model/profile.ts";
import type { LimitName } from "../../model/reasons.ts";
import { amountOf, CPU, MEMORY } from "../../model/resources.ts";
import { faultsIn } from "../../report/findings.ts";
import { LIMIT_FLAGS, limitText } from "../../report/wording/phrases.ts";
import type { Situation } from "../situation.ts";
import type { Finding } from "./finding.ts";

const warning = (message: string, fix?: string): Finding => ({ area: "Settings", level: "warning", message, fix });

function* limitFaults({ settings: { limits }, snapshot: { cluster } }: Situation): Generator<Finding> {
  const nodes = [...cluster.all("nodes").values()];
  const sumOf = (resource: string): number =>
    nodes.reduce((sum, { capacity }) => sum + amountOf(capacity, resource), 0);
  const uses: [LimitName, number, number][] = [
    ["nodes", nodes.length, limits.maxNodes],
    ["cores", sumOf(CPU) / 1000, limits.cores.max],
    ["memory", sumOf(MEMORY), limits.memoryBytes.max],
  ];
  for (const [limit, used, max] of uses.filter(([, used, max]) => used >= max)) {
    const flag = LIMIT_FLAGS[limit];
    const message = `The cluster has ${limitText(limit, used)} and ${flag} allows ${limitText(limit, max)}, so no node is bought`;
    yield warning(message, `raise ${flag}`);
  }
}

function* switchFaults({ settings: { scaleUp, scaleDown } }: Situation): Generator<Finding> {
  if (!scaleDown.enabled) yield warning("Scale-down is off, so no node is removed", "set --scale-down-enabled=true");
  const [{ allowedSchedulers }, { schedulerName }] = [scaleUp, DEFAULT_PROFILE];
  if (allowedSchedulers.length > 0 && !allowedSchedulers.includes(schedulerName)) {
    const message = `No node is bought for the pods of ${schedulerName}`;
    yield warning(message, "add it to --allowed-scheduler-names, unless another autoscaler serves them");
  }
}

/** Other checks tell of these, with their causes. */
const TOLD_ELSEWHERE = new Set([
  "NodeGroupUnreadable",
  "NodeGroupMisconfigured",
  "MaxNodesTotalReached",
  "HeadroomShort",
]);
const STOPS_SCALING = new Set(["ClusterUnhealthy", "ModelGroupMissing"]);

function planFaults(plan: Plan): Finding[] {
  return faultsIn(plan)
    .filter(({ reason }) => !TOLD_ELSEWHERE.has(reason))
    .map(({ reason, message }) => ({
      area: reason === "PolicyRuleUnmatched" ? "Policy" : "Cluster",
      level: STOPS_SCALING.has(reason) ? "problem" : "warning",
      message: message.replace(/\.$/, ""),
    }));
}

export const checkSettings = (situation: Situation, plan: Plan): Finding[] => [
  ...limitFaults(situation),
  ...switchFaults(situation),
  ...planFaults(plan),
];
