// The safeguards of a drain, as they must hold at every step of a lifecycle run. They read only the true state.
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { NO_LOAD_BALANCER_LABEL } from "../../src/model/node.ts";
import { isSurged } from "../../src/model/pod.ts";
import { checker } from "./invariants.ts";

export const BALANCER_DELAY_MS = 20 * SECOND_MS;

const onEviction = (sim, judge) => sim.journal.onEntry((entry) => entry.kind === "evict" && judge(entry));

/** No pod is evicted from these nodes until they have been out of load balancers for the delay. */
export function watchLoadBalancers(sim, nodes) {
  const expect = checker(sim);
  const excludedMs = new Map();
  const isExcluded = (node) => node?.labels[NO_LOAD_BALANCER_LABEL] !== undefined;
  sim.world.onChange(({ kind, before, after }) => {
    if (kind === "nodes" && isExcluded(after) && !isExcluded(before)) excludedMs.set(after.key, sim.clock.now());
  });
  onEviction(sim, ({ pod: { name, nodeName }, atMs }) => {
    const hasLeft = !nodes.includes(nodeName) || atMs >= excludedMs.get(nodeName) + BALANCER_DELAY_MS;
    expect(hasLeft, `Balancer: ${name} was evicted while ${nodeName} took traffic`);
  });
}

/** Gives each node a volume that detaches a while after its pods have gone, and expects the machine to outlast it. */
export function watchVolumes(sim, random, nodes) {
  const expect = checker(sim);
  const inUse = new Set(nodes);
  for (const key of nodes) sim.world.put("volumeattachments", { key, nodeName: key, driver: "disk", volumeName: key });
  sim.afterEachStep(() => {
    for (const node of inUse) {
      if (sim.kubelets.workloadOn(node).length > 0) continue;
      inUse.delete(node);
      sim.clock.after(random.between(10 * SECOND_MS, MINUTE_MS), () => sim.world.delete("volumeattachments", node));
    }
  });
  sim.journal.onEntry(({ kind, instances }) => {
    for (const node of kind === "remove" ? instances : [])
      expect(!sim.state.get("volumeattachments", node), `Volume: ${node} was to go with a volume attached`);
  });
}

/** No pod leaves the node, and nor does its machine, before that moment. */
export function watchHold(sim, node, untilMs, what) {
  const expect = checker(sim);
  sim.journal.onEntry(({ kind, pod, instances, atMs }) => {
    const disturbs = kind === "evict" ? pod.nodeName === node : kind === "remove" && instances.includes(node);
    expect(!disturbs || atMs >= untilMs, `Hold: ${node} was drained despite ${what}`);
  });
}

/** The workload has a ready pod at every step, its surged one included. */
export function watchLoneReplica(sim, { name }, group) {
  const expect = checker(sim);
  const serves = ({ labels, ready, deletionMs }) => labels.app === name && ready && deletionMs === undefined;
  sim.afterEachStep(() =>
    expect(
      group.machines.some((node) => sim.kubelets.workloadOn(node).some(serves)),
      `Service: ${name} had no ready pod`,
    ),
  );
}

/** The marks that only a drain under way may bear. */
export const leftOverMarks = (sim) => [
  ...sim.nodes.filter(({ labels }) => labels[NO_LOAD_BALANCER_LABEL]).map(({ key }) => `${key} is out of balancers`),
  ...[...sim.state.all("pods").values()].filter(isSurged).map(({ name }) => `${name} is surged`),
];
