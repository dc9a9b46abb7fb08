import type { Cluster } from "../../model/cluster.ts";
import { slicesOf } from "../../model/devices.ts";
import type { Group } from "../../model/group.ts";
import { internShape } from "../../model/intern.ts";
import { HOSTNAME_LABEL } from "../../model/labels.ts";
import type { Action, GroupWrite, Plan, Snapshot } from "../../model/plan.ts";
import { belongsToNode, type Pod } from "../../model/pod.ts";
import { resolvePods } from "../../model/pod-keys.ts";
import type { Settings } from "../../model/settings.ts";
import type { StoredState } from "../../model/stored-state.ts";
import { CANDIDATE_TAINT, DELETION_TAINT, type Taint } from "../../model/taints.ts";
import { planContext } from "../../planner/context.ts";
import { applyOutcome } from "../../planner/outcomes.ts";
import { plan } from "../../planner/plan.ts";
import { FutureNodes } from "../../planner/simulation/future-nodes.ts";
import { buildClusterState } from "../../planner/state/build.ts";
import type { ClusterState, NodeGroupState } from "../../planner/state/cluster-state.ts";
import { instanceOf } from "../../report/status/setup.ts";
import { pendingPod } from "../additions.ts";
import type { Situation } from "../situation.ts";
import { releaseClaims } from "./claims.ts";
import { copyOf, schedule } from "./model-cluster.ts";

/** A copy of a cluster in which every action succeeds at once. */
export class World {
  nowMs: number;
  /** The pods that drains have moved. */
  evictions = 0;
  readonly #cluster: Cluster;
  readonly #reading: Snapshot;
  readonly #settings: Settings;
  readonly #groups: Map<string, Group>;
  #stored: StoredState;
  #serial = 0;

  constructor({ snapshot, stored, settings, nowMs }: Situation) {
    this.nowMs = nowMs;
    this.#cluster = copyOf(snapshot.cluster);
    this.#reading = snapshot;
    this.#settings = settings;
    this.#groups = new Map(snapshot.groups.map((group) => [group.id, group]));
    this.#stored = stored;
    this.#finishWhatIsUnderWay();
  }

  /** Makes one pass and carries it out. `busy` is whether a node or a pod came, went or moved. */
  step(): { readonly plan: Plan; readonly busy: boolean } {
    const bound = schedule(this.#cluster, this.#cluster.unboundPods);
    const decided = resolvePods(plan(this.#snapshot, this.#stored, this.#settings, this.nowMs), this.#cluster);
    const clusterState = decided.actions.some(({ kind }) => kind === "grow") ? this.#buildClusterState() : undefined;
    this.#stored = decided.stored;
    const done = decided.actions.filter((action) => this.#carryOut(action, clusterState));
    return { plan: decided, busy: bound + done.length > 0 };
  }

  get #snapshot(): Snapshot {
    const { cloud } = this.#reading;
    return { cloud, cluster: this.#cluster, groups: [...this.#groups.values()] };
  }

  #buildClusterState(): ClusterState {
    return buildClusterState(planContext(this.#snapshot, this.#stored, this.#settings, this.nowMs));
  }

  /** Nodes that are on their way arrive, and those that are going are gone. */
  #finishWhatIsUnderWay(): void {
    const { groups: nodeGroups, members } = this.#buildClusterState();
    const { removals, groups } = this.#stored;
    for (const { node, state, group: nodeGroup } of members.values()) {
      if (state === "deleting" || removals.has(node.key) || (state === "starting" && nodeGroup?.template)) {
        this.#deleteNode(node.key);
      }
    }
    for (const nodeGroup of nodeGroups) {
      const staying = nodeGroup.members.filter(({ node }) => this.#cluster.get("nodes", node.key));
      const starting = nodeGroup.members.filter(({ state }) => state === "starting");
      const instances = staying.map(({ node }) => instanceOf(node.key));
      const reading = { instances, target: instances.length, shortfallFailure: undefined, removalHold: undefined };
      this.#groups.set(nodeGroup.id, { ...nodeGroup.reading, ...reading });
      this.#launch(nodeGroup, nodeGroup.expected + starting.length);
    }
    const settled = [...groups].map(([id, group]) => [id, { ...group, write: undefined }] as const);
    this.#stored = { ...this.#stored, removals: new Map(), groups: new Map(settled) };
  }

  #carryOut(action: Action, clusterState: ClusterState | undefined): boolean {
    switch (action.kind) {
      case "grow":
      case "trim":
      case "remove":
        this.#write(action, clusterState);
        return true;
      case "drain":
        this.#setTaint(action.node, DELETION_TAINT, "NoSchedule");
        for (const pod of action.pods) this.#replace(pod);
        this.evictions += action.pods.length;
        this.#stored = applyOutcome(
          this.#stored,
          { kind: "drain-advanced", node: action.node, phase: "drained" },
          { cluster: this.#cluster, settings: this.#settings, atMs: this.nowMs },
        );
        return true;
      case "fence":
        this.#setTaint(action.node, DELETION_TAINT, "NoSchedule");
        return true;
      case "release":
        this.#setTaint(action.node, DELETION_TAINT, undefined);
        return true;
      case "mark-candidate":
        this.#setTaint(action.node, CANDIDATE_TAINT, action.sinceMs === undefined ? undefined : "PreferNoSchedule");
        return false;
      default:
        return false;
    }
  }

  #write(write: GroupWrite, clusterState: ClusterState | undefined): void {
    const group = this.#groups.get(write.group);
    if (!group) return;
    if (write.kind === "remove") {
      for (const name of write.instances) this.#deleteNode(name);
      const instances = group.instances.filter(({ id }) => !write.instances.includes(id));
      this.#groups.set(group.id, { ...group, instances, target: write.from - write.instances.length });
    } else {
      const nodeGroup = clusterState?.groups.find(({ id }) => id === group.id);
      if (nodeGroup && write.kind === "grow") this.#launch(nodeGroup, write.to - write.from);
      this.#groups.set(group.id, { ...(this.#groups.get(group.id) ?? group), target: write.to });
    }
    this.#stored = applyOutcome(
      this.#stored,
      { kind: "group-written", write, outcome: { kind: "accepted" } },
      { cluster: this.#cluster, settings: this.#settings, atMs: this.nowMs },
    );
  }

  #launch(nodeGroup: NodeGroupState, count: number): void {
    const [cluster, group, template] = [this.#cluster, this.#groups.get(nodeGroup.id), nodeGroup.template];
    if (!group || !template || count === 0) return;
    const { node, daemons, staticRequests = {}, attachLimits } = new FutureNodes(cluster).next(nodeGroup, template);
    const statics = pendingPod("static", { shape: internShape({ requests: staticRequests }), labels: {} }, this.nowMs);
    const residents = [...daemons, { ...statics, traits: { ...statics.traits, mirror: true } }];
    const names = Array.from({ length: count }, () => `${nodeGroup.id}+${++this.#serial}`);
    for (const key of names) {
      cluster.put("nodes", { ...node, key, createdMs: this.nowMs, labels: { ...node.labels, [HOSTNAME_LABEL]: key } });
      for (const slice of slicesOf(key, template.devices ?? [])) cluster.put("resourceslices", slice);
      if (attachLimits) cluster.put("csinodes", { key, attachLimits });
      for (const pod of Object.keys(staticRequests).length > 0 ? residents : daemons) {
        cluster.put("pods", { ...pod, key: `${pod.key}@${key}`, nodeName: key, phase: "running", ready: true });
      }
    }
    const instances = [...group.instances, ...names.map(instanceOf)];
    this.#groups.set(group.id, { ...group, instances, target: instances.length });
  }

  #deleteNode(name: string): void {
    for (const pod of Array.from(this.#cluster.loadOf(name).pods)) this.#replace(pod);
    this.#cluster.delete("nodes", name);
  }

  #replace(pod: Pod): void {
    this.#cluster.delete("pods", pod.key);
    releaseClaims(this.#cluster, pod);
    if (belongsToNode(pod) || !pod.traits.owner || pod.deletionMs !== undefined) return;
    const waiting = { nodeName: undefined, phase: "pending", ready: false, scheduling: "unschedulable" } as const;
    // It keeps its key, by which its volumes know it.
    this.#cluster.put("pods", { ...pod, ...waiting, createdMs: this.nowMs });
  }

  #setTaint(name: string, key: string, effect: Taint["effect"] | undefined): void {
    const node = this.#cluster.get("nodes", name);
    if (!node) return;
    const others = node.taints.filter((taint) => taint.key !== key);
    const lifted = key === DELETION_TAINT && { unschedulable: effect !== undefined && this.#settings.drain.cordon };
    this.#cluster.put("nodes", {
      ...node,
      ...lifted,
      taints: effect ? [...others, { key, value: "", effect }] : others,
    });
  }
}
