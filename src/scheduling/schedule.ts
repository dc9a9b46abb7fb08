/** One scheduling cycle of kube-scheduler, under the profile that the pod names. */
import type { Pod } from "../model/pod.ts";
import { packs } from "../model/profile.ts";
import type { Random } from "../model/random.ts";
import type { ClusterSimulation, NodeInfo } from "./cluster-simulation.ts";
import { scoreHosts, softTaintCount } from "./scoring.ts";

export interface ScheduleOptions {
  /** Stop filtering once so many hosts have passed, as the scheduler does. The hosts should then come emptiest first. */
  readonly mostScored?: number;
  /** A quick test that may reject a host before the filters run. */
  readonly prefilter?: (host: NodeInfo) => boolean;
  /** Called with the chosen host before the pod takes its room there. */
  readonly reserve?: (host: NodeInfo) => void;
}

function feasibleHosts(
  simulation: ClusterSimulation,
  pod: Pod,
  hosts: readonly NodeInfo[],
  options: ScheduleOptions,
): NodeInfo[] {
  const { mostScored = Infinity, prefilter } = options;
  // A profile that packs wants the fullest, which are last. Nodes with a soft taint may be last too, and must not crowd them out.
  const fromTheEnd = hosts.length > mostScored && packs(simulation.profileOf(pod));
  const feasible: NodeInfo[] = [];
  for (let i = 0, wanted = mostScored; i < hosts.length && wanted > 0; i++) {
    const host = hosts[fromTheEnd ? hosts.length - 1 - i : i] as NodeInfo;
    if (prefilter?.(host) === false || !simulation.fits(pod, host)) continue;
    feasible.push(host);
    if (!fromTheEnd || softTaintCount(pod.shape, host.node) === 0) wanted--;
  }
  return feasible;
}

function bestHost(
  simulation: ClusterSimulation,
  pod: Pod,
  feasible: NodeInfo[],
  random: Pick<Random, "next">,
): NodeInfo | undefined {
  if (feasible.length <= 1) return feasible[0];
  const totals = scoreHosts(simulation, pod, feasible);
  const highest = totals.reduce((a, b) => Math.max(a, b));
  const best = feasible.filter((_, i) => totals[i] === highest);
  return best[Math.floor(random.next() * best.length)];
}

function nominatedHost(simulation: ClusterSimulation, pod: Pod, hosts: readonly NodeInfo[]): NodeInfo | undefined {
  if (pod.nominatedNodeName === undefined || pod.nodeName !== undefined) return undefined;
  return hosts.find((host) => host.name === pod.nominatedNodeName && simulation.fits(pod, host));
}

/**
 * Places the pod on its nominated host if it fits there, else on the host that scores best, and returns that host.
 * `random` breaks ties. It preempts nothing.
 */
export function schedule(
  simulation: ClusterSimulation,
  pod: Pod,
  hosts: readonly NodeInfo[],
  random: Pick<Random, "next">,
  options: ScheduleOptions = {},
): NodeInfo | undefined {
  const host =
    nominatedHost(simulation, pod, hosts) ??
    bestHost(simulation, pod, feasibleHosts(simulation, pod, hosts, options), random);
  if (!host) return undefined;
  options.reserve?.(host);
  simulation.assumePod(pod, host);
  return host;
}
