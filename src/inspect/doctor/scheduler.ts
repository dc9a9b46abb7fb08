/** Checks the assumed scheduler profiles against where the scheduler has put the newest pods. */
import type { Cluster } from "../../model/cluster.ts";
import { profileOf } from "../../model/control-plane.ts";
import { MINUTE_MS } from "../../model/duration.ts";
import { belongsToNode, type Pod } from "../../model/pod.ts";
import { DEFAULT_PROFILE, GKE_PACKING_PROFILE, type Profile, packs } from "../../model/profile.ts";
import { counted, someOf } from "../../report/wording/phrases.ts";
import { describeScoring } from "../../report/wording/scheduler.ts";
import { ClusterSimulation, type NodeInfo } from "../../scheduling/cluster-simulation.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { scoreHosts } from "../../scheduling/scoring.ts";
import type { Finding } from "./finding.ts";

const area = "Scheduler";
const MOST_REPLAYED = 300;
/** A node younger than this when the pod came may not have been ready, or may have been bought for it. */
const SETTLED_MS = 5 * MINUTE_MS;
/** The points by which one strategy must explain a placement better than the other. */
const MARGIN = 5;
/** Pods that have gone since leave no trace, so single placements prove nothing. */
const FEWEST_TELLING = 10;
const DECISIVE_SHARE = 0.7;

interface Evidence {
  agreeing: number;
  contradicting: number;
}

/** The profile with the opposite strategy: one that packs for one that spreads, and the reverse. */
const oppositeOf = (profile: Profile): Profile => ({
  ...profile,
  strategy: (packs(profile) ? DEFAULT_PROFILE : GKE_PACKING_PROFILE).strategy,
});

/** By how many points the chosen host trails the median. The best would not do: its pods may have left it since. */
function shortfall(
  simulation: ClusterSimulation,
  pod: Pod,
  hosts: readonly NodeInfo[],
  chosen: NodeInfo,
  profile: Profile,
): number {
  const totals = scoreHosts(simulation, pod, hosts, profile);
  const sorted = totals.toSorted((a, b) => a - b);
  const median = ((sorted[(sorted.length - 1) >> 1] ?? 0) + (sorted[sorted.length >> 1] ?? 0)) / 2;
  return median - (totals[hosts.indexOf(chosen)] ?? 0);
}

/** Takes the pods off newest first, so that each is scored on about the cluster that the scheduler saw. */
function replay(cluster: Cluster): Map<string, Evidence> {
  const simulation = new ClusterSimulation(cluster);
  const ready = [...simulation.hosts()].filter(({ node }) => node.ready);
  const newest = ready
    .flatMap((host) => [...simulation.podsOn(host)].filter((pod) => !belongsToNode(pod)).map((pod) => ({ pod, host })))
    .sort((a, b) => b.pod.createdMs - a.pod.createdMs || (a.pod.key < b.pod.key ? 1 : -1))
    .slice(0, MOST_REPLAYED);
  const bySchedulerName = new Map<string, Evidence>();
  for (const { pod, host } of newest) {
    simulation.removePod(pod, host);
    const evidence = getOrCreate(bySchedulerName, pod.shape.schedulerName, () => ({ agreeing: 0, contradicting: 0 }));
    const choices = ready.filter(
      (each) => each.node.createdMs + SETTLED_MS <= pod.createdMs && simulation.fits(pod, each),
    );
    if (!choices.includes(host)) continue;
    const assumed = simulation.profileOf(pod);
    const lead =
      shortfall(simulation, pod, choices, host, oppositeOf(assumed)) -
      shortfall(simulation, pod, choices, host, assumed);
    if (lead >= MARGIN) evidence.agreeing++;
    else if (lead <= -MARGIN) evidence.contradicting++;
  }
  return bySchedulerName;
}

function scoringFinding(cluster: Cluster, schedulerName: string, { agreeing, contradicting }: Evidence): Finding {
  const profile = profileOf(cluster.controlPlane, schedulerName);
  const assumption = `Bellows assumes that ${schedulerName} ${describeScoring(profile)}`;
  const telling = agreeing + contradicting;
  if (telling < FEWEST_TELLING || Math.max(agreeing, contradicting) < DECISIVE_SHARE * telling)
    return { area, level: "skipped", message: `${assumption}. The newest pods' nodes neither confirm nor refute that` };
  const share = (count: number): string => `${count} of ${counted(telling, "recent placement")}`;
  if (agreeing > contradicting) {
    return { area, level: "ok", message: `${assumption}, and ${share(agreeing)} agree` };
  }
  const habit = packs(profile) ? "spreads pods over the emptiest nodes" : "packs pods onto the fullest nodes";
  return {
    area,
    level: "warning",
    message: `${assumption}, but ${share(contradicting)} suggest that it ${habit}`,
    fix: "give --scheduler-config-file the configuration that the scheduler runs with, so that purchases and drains are planned for it",
  };
}

function* undescribedSchedulers(cluster: Cluster): Generator<Finding> {
  const { controlPlane } = cluster;
  if (!controlPlane.profiles) return;
  const named = new Set(Array.from(cluster.all("pods").values(), ({ shape }) => shape.schedulerName));
  const lacking = [...named].filter((name) => profileOf(controlPlane, name) === DEFAULT_PROFILE);
  if (lacking.length === 0) return;
  const message = `--scheduler-config-file has no profile for ${someOf(lacking)}, so their pods are planned by the default one`;
  yield { area, level: "warning", message, fix: "add a profile with that schedulerName" };
}

export const checkScheduler = (cluster: Cluster): Finding[] => [
  ...[...replay(cluster)].map(([schedulerName, evidence]) => scoringFinding(cluster, schedulerName, evidence)),
  ...undescribedSchedulers(cluster),
];
