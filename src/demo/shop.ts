/** The demo's cluster: an online shop on five node groups. */

import { SECOND_MS } from "../model/duration.ts";
import { taint, toleration } from "../simulator/builders.ts";
import type { GroupSpec } from "../simulator/group-spec.ts";
import { Simulation } from "../simulator/simulation.ts";
import type { Workload } from "../simulator/workloads.ts";

/** A Monday, just before the morning traffic. */
const OPENING_MS = Date.UTC(2026, 0, 5, 6);

export const CHEAPEST_GROUP = "spot";

// biome-ignore format: one group a line
const GROUPS: readonly GroupSpec[] = [
  { name: "general", cpu: 8, min: 2, max: 40, pricePerHour: 0.384, bootMs: 70 * SECOND_MS },
  { name: CHEAPEST_GROUP, cpu: 8, size: 4, max: 40, pricePerHour: 0.142, spot: true },
  { name: "small", cpu: 2, max: 20, pricePerHour: 0.096, bootMs: 45 * SECOND_MS },
  { name: "highmem", cpu: 8, memory: 64, size: 2, max: 6, pricePerHour: 0.504, labels: { pool: "data" }, taints: [taint("data")] },
  { name: "gpu", cpu: 8, gpu: 1, max: 2, pricePerHour: 0.752, bootMs: 150 * SECOND_MS, taints: [taint("gpu")] },
];

export interface Shop {
  readonly sim: Simulation;
  readonly workloads: Readonly<
    Record<"web" | "api" | "encoder" | "report" | "train" | "reindex" | "notebook", Workload>
  >;
}

export function openShop(): Shop {
  const sim = new Simulation({ startMs: OPENING_MS, groups: GROUPS });
  const [onData, onGpu] = [toleration("data"), toleration("gpu")];
  const data = { namespace: "data", nodeSelector: { pool: "data" }, tolerations: [onData] };
  const idle = { replicas: 0 };

  sim.daemonSet("log-agent", { namespace: "kube-system", cpu: 0.2, memory: 0.25, tolerations: [onData, onGpu] });
  sim.deploy("postgres", {
    ...data,
    kind: "StatefulSet",
    replicas: 2,
    cpu: 2,
    memory: 40,
    budget: { minAvailable: 2 },
  });
  return {
    sim,
    workloads: {
      web: sim.deploy("web", { ...idle, namespace: "shop", cpu: 0.75, memory: 2 }),
      api: sim.deploy("api", { ...idle, namespace: "shop", cpu: 1.5, memory: 5, budget: { maxUnavailable: 2 } }),
      encoder: sim.deploy("encoder", { ...idle, namespace: "media", cpu: 2.5, memory: 4 }),
      report: sim.deploy("report", { ...idle, ...data, cpu: 3, memory: 28 }),
      train: sim.deploy("train", { ...idle, namespace: "ml", cpu: 6, memory: 24, gpu: 1, tolerations: [onGpu] }),
      reindex: sim.deploy("reindex", { ...idle, namespace: "search", cpu: 12, memory: 16 }),
      notebook: sim.deploy("notebook", { ...idle, ...data, namespace: "ml", cpu: 1, memory: 26, safeToEvict: "false" }),
    },
  };
}
