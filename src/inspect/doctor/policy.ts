/** Rules of the policy file that do not do what they seem to. */
import { compilePattern } from "../../model/pattern.ts";
import type { Plan } from "../../model/plan.ts";
import type { Headroom } from "../../model/policy.ts";
import type { GroupMiss } from "../../model/reasons.ts";
import { planContext } from "../../planner/context.ts";
import { headroomDemands } from "../../planner/scaleup/demand/headroom.ts";
import { distanceOf } from "../../planner/scaleup/misses.ts";
import { ProjectedCluster } from "../../planner/simulation/projected-cluster.ts";
import { buildClusterState } from "../../planner/state/build.ts";
import { explainMisses } from "../../report/wording/group.ts";
import { someOf } from "../../report/wording/phrases.ts";
import type { Situation } from "../situation.ts";
import type { Finding } from "./finding.ts";

const area = "Policy";

/** The planner itself warns of spending caps and minimums that match nothing. */
function* idleRules({ settings: { policy }, snapshot }: Situation): Generator<Finding> {
  const ids = snapshot.groups.map(({ id }) => id);
  const { prices, prepaid, devices, disruption } = policy;
  const lists = {
    prices,
    prepaid,
    devices,
    "disruption.budgets": disruption.budgets,
    "disruption.optOuts": disruption.optOuts,
  };
  for (const [key, rules = []] of Object.entries(lists)) {
    const decided = new Set<string>();
    for (const [index, { group: pattern }] of rules.entries()) {
      const matched = ids.filter(compilePattern(pattern));
      const start = `${key}[${index}] has no effect`;
      if (matched.length === 0) {
        const fix = `make its pattern match one of ${someOf(ids)}`;
        yield { area, level: "warning", message: `${start}: no group matches ${pattern}`, fix };
      } else if ((key === "prices" || key === "prepaid") && matched.every((id) => decided.has(id))) {
        const message = `${start}: an earlier rule decides for every group that matches ${pattern}`;
        yield { area, level: "warning", message, fix: "put the narrower rule first" };
      }
      for (const id of matched) decided.add(id);
    }
  }
}

/** Every rule is tried on each group's next node, whatever its windows and the room that is free now. */
function headroomFaults({ snapshot, stored, settings, nowMs }: Situation, plan: Plan): Finding[] {
  const context = buildClusterState(planContext(snapshot, stored, settings, nowMs));
  const projected = new ProjectedCluster(context);
  const faultOf = (rule: Headroom): Finding[] => {
    const headroom: Headroom[] = [{ ...rule, amount: { kind: "fixed", slots: 1 }, windows: [] }];
    const [demand] = headroomDemands({
      ...context,
      settings: { ...settings, policy: { ...settings.policy, headroom } },
    });
    const slot = demand?.pods[0];
    const tries = context.groups.flatMap((group) =>
      group.variants.map((variant) => ({
        group: group.id,
        misfit: projected.probe(group, (host) => slot && projected.simulation.check(slot, host), variant),
      })),
    );
    const fitting = [...new Set(tries.filter(({ misfit }) => !misfit).map(({ group }) => group))];
    if (fitting.length > 0) {
      return plan.notices.flatMap((notice): Finding[] => {
        if (notice.kind !== "warning" || !notice.message.endsWith(` slots of ${demand?.holder}`)) return [];
        const message = `${notice.message}: a slot fits ${someOf(fitting)}, which cannot grow that far`;
        return [{ area, level: "warning", message, fix: "raise the maximum or the limit, or ask for fewer slots" }];
      });
    }
    const misses = tries
      .flatMap(({ group, misfit }) => (misfit ? { group, misfit } : []))
      .sort((a, b) => distanceOf(a.misfit) - distanceOf(b.misfit))
      .map(({ group, misfit }): GroupMiss => ({ group, obstacle: { kind: "misfit", misfit } }));
    const message = `No group can hold a slot of headroom ${rule.name}, taken as a pod: ${explainMisses(misses, nowMs).cause}`;
    return [{ area, level: "problem", message, fix: "change its slot, nodeSelector or tolerations, or add a group" }];
  };
  return settings.policy.headroom.flatMap(faultOf);
}

export function checkPolicy(situation: Situation, plan: Plan): Finding[] {
  const findings = [...idleRules(situation), ...headroomFaults(situation, plan)];
  if (!situation.settings.policy.disruption.paused) return findings;
  const message = "Disruption is paused, so no node is removed";
  return [...findings, { area, level: "warning", message, fix: "lift the pause in the policy file" }];
}
