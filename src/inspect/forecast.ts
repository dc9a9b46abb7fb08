/** Runs the planner on the simulator, past its timers, until it has nothing left to do. */
import { editFor } from "../controller/node-marks.ts";
import type { Cluster } from "../model/cluster.ts";
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import type { Group } from "../model/group.ts";
import type { ActionOutcome } from "../model/inputs.ts";
import type { Action, Plan } from "../model/plan.ts";
import { belongsToNode, type Pod } from "../model/pod.ts";
import type { Settings } from "../model/settings.ts";
import { withinWindows } from "../model/time-windows.ts";
import { planContext } from "../planner/context.ts";
import { largestFirst } from "../planner/disruption/drain-plan.ts";
import { applyOutcome } from "../planner/outcomes.ts";
import { FutureNodes } from "../planner/simulation/future-nodes.ts";
import { buildClusterState } from "../planner/state/build.ts";
import type { ClusterState, NodeGroupState } from "../planner/state/cluster-state.ts";
import { instanceOf } from "../report/status/setup.ts";
import { dollars } from "../report/wording/phrases.ts";
import { SnapshotSimulation } from "../simulator/from-snapshot.ts";
import { type Progress, planFor, type Situation } from "./situation.ts";

/** A timer that ends later than this after the last change is not waited for. */
const LONGEST_QUIET_MS = 25 * HOUR_MS;
const MOST_PASSES = 5000;
const LONGEST_WORK_MS = 2 * MINUTE_MS;
const NODES_PER_DRAIN = 25;
/** To follow every step of consolidating more nodes than this would take minutes. */
const MOST_NODES_IN_DETAIL = 200;
/** An age that no node reaches while the forecast runs. */
const UNREACHED_AGE_MS = 20 * 365 * 24 * HOUR_MS;

export interface Forecast {
  /** The last plan, which describes the cluster as it ends. */
  readonly plan: Plan;
  readonly cluster: Cluster;
  readonly nowMs: number;
  readonly evictions: number;
  /** False when the bound on the work ended it. */
  readonly settled: boolean;
  /** Whether consolidation was followed with less care than the autoscaler takes. */
  readonly coarse: boolean;
}

/** These decide when the cluster gets there and not where, and a large cluster would take thousands of passes. */
function hurried(settings: Settings, nodeCount: number, nowMs: number): Settings {
  const { scaleDown, policy } = settings;
  const maxDrains = Math.max(scaleDown.maxDrains, Math.floor(nodeCount / NODES_PER_DRAIN));
  // A schedule never settles, so the minimums stay as they are now.
  const minimums = policy.minimums
    .filter(({ windows }) => withinWindows(windows, nowMs).inside)
    .map((rule) => ({ ...rule, windows: [] }));
  const maxSoftTaints = scaleDown.maxSoftTaints > 0 ? Infinity : 0;
  return {
    ...settings,
    coarse: settings.consolidation.enabled && nodeCount > MOST_NODES_IN_DETAIL,
    // Here nodes are ready at once, which leaves no time to nominate pods for them.
    scaleUp: { ...settings.scaleUp, nominate: false },
    // Here no pod comes or goes, so steering would empty no node, and would only hold consolidation back.
    scaleDown: { ...scaleDown, maxDrains, maxRemovals: Infinity, maxSoftTaints, steersPods: false },
    policy: { ...policy, minimums, disruption: { ...policy.disruption, windows: [] } },
  };
}

/** Stands in for the controller, which would read the cloud thousands of times in a simulated day. */
class Forecaster {
  readonly simulation: SnapshotSimulation;
  evictions = 0;
  readonly #start: Situation;
  readonly #groups = new Map<string, Group>();
  #stored: Situation["stored"];

  constructor(start: Situation) {
    this.simulation = new SnapshotSimulation(start.snapshot.cluster, start.nowMs);
    this.#start = this.#withoutAgeing(start);
    this.#stored = start.stored;
    for (const group of start.snapshot.groups) this.#groups.set(group.id, group);
    this.#finishWhatIsUnderWay();
    const pods = [...this.simulation.world.state.all("pods").values()].filter((pod) => this.#isExpendable(pod));
    this.simulation.evict(pods.filter(({ nodeName, phase }) => nodeName !== undefined && phase !== "finished"));
  }

  /** Makes one pass and carries it out. `busy` is whether a group, a node or a pod came, went or moved. */
  step(): { readonly plan: Plan; readonly busy: boolean } {
    const { unboundPods } = this.simulation.world.state;
    const bound = this.simulation.schedule([...unboundPods].filter((pod) => !this.#isExpendable(pod)));
    const plan = planFor(this.#situation);
    const state = plan.actions.some(({ kind }) => kind === "grow") ? this.#clusterState() : undefined;
    this.#stored = plan.stored;
    for (const action of plan.actions) this.#carryOut(action, state);
    const consolidated = this.#start.settings.coarse === true && this.#finishConsolidations(plan);
    return {
      plan,
      busy:
        bound > 0 ||
        consolidated ||
        plan.actions.some(({ kind }) => kind !== "mark-candidate" && kind !== "ask-expander"),
    };
  }

  /** Gives expendable pods the room that is left. Returns the plan for the cluster as it then is. */
  finish(last: Plan): Plan {
    return this.simulation.schedule() > 0 ? planFor(this.#situation) : last;
  }

  /**
   * These neither buy nor hold a node, and a drain counts on preempting them. Nothing is preempted here, so they wait
   * until the end instead.
   */
  #isExpendable(pod: Pod): boolean {
    return pod.shape.priority < this.#start.settings.expendablePriority && !belongsToNode(pod);
  }

  get #situation(): Situation {
    const { state, clock } = this.simulation.world;
    const { cloud, machineTypes } = this.#start.snapshot;
    const snapshot = { cloud, machineTypes, cluster: state, groups: [...this.#groups.values()] };
    return { ...this.#start, snapshot, stored: this.#stored, nowMs: clock.now() };
  }

  #clusterState(): ClusterState {
    const { snapshot, stored, settings, nowMs } = this.#situation;
    return buildClusterState(planContext(snapshot, stored, settings, nowMs));
  }

  /** Ageing never settles, so only the nodes that are too old now are replaced: they are made older than any other can get. */
  #withoutAgeing(start: Situation): Situation {
    const { settings, nowMs } = start;
    if (settings.lifecycle.maxNodeAgeMs === 0) return start;
    for (const [name, { cause }] of planFor(start).stored.dueNodes)
      if (cause === "age") this.simulation.world.patch("nodes", name, { createdMs: nowMs - UNREACHED_AGE_MS });
    return {
      ...start,
      settings: { ...settings, lifecycle: { ...settings.lifecycle, maxNodeAgeMs: UNREACHED_AGE_MS } },
    };
  }

  /** Nodes that are on their way arrive, and those that are going are gone. */
  #finishWhatIsUnderWay(): void {
    const { groups, members } = this.#clusterState();
    const gone = [...members.values()].filter(
      ({ node, state, group }) =>
        state === "deleting" || this.#stored.removals.has(node.key) || (state === "starting" && group?.template),
    );
    this.simulation.deleteNodes(gone.map(({ node }) => node.key));
    for (const group of groups) {
      const staying = group.members.filter(({ node }) => this.simulation.world.state.get("nodes", node.key));
      const instances = staying.map(({ node, instance }) => ({
        ...instanceOf(node.key),
        outdated: instance?.outdated,
      }));
      const reading = { instances, target: instances.length, shortfallFailure: undefined, removalHold: undefined };
      this.#groups.set(group.id, { ...group.reading, ...reading });
      this.#launch(group, group.expected + group.members.filter(({ state }) => state === "starting").length);
    }
    const written = [...this.#stored.groups].map(([id, group]) => [id, { ...group, write: undefined }] as const);
    this.#stored = { ...this.#stored, removals: new Map(), groups: new Map(written) };
  }

  #carryOut(action: Action, state: ClusterState | undefined): void {
    const { world, kubelets } = this.simulation;
    if ("node" in action) {
      const node = world.state.get("nodes", action.node);
      const edit = node && editFor(action, node, this.#start.settings.drain.cordon, world.clock.now());
      if (edit) kubelets.editNode(action.node, edit);
      if (action.kind !== "drain") return;
      this.simulation.evict(action.pods);
      this.evictions += action.pods.length;
      this.#apply({ kind: "drain-advanced", node: action.node, phase: "drained" });
    } else if (action.kind === "create-group") {
      const model = this.#groups.get(action.model);
      const type = this.#start.snapshot.machineTypes?.find(({ name }) => name === action.machineType);
      if (!model || !type) return;
      const [id, { template, pricePerHour }] = [`${model.id}-auto-${type.name}`, type];
      const empty = { min: 0, target: 0, instances: [], instanceTypes: undefined, autoprovisioned: true };
      this.#groups.set(id, { ...model, ...empty, id, template, pricePerHour });
    } else if (action.kind === "delete-group") {
      this.#groups.delete(action.group);
    } else if (action.kind !== "ask-expander") {
      const growing = state?.groups.find(({ id }) => id === action.group);
      if (growing && action.kind === "grow") this.#launch(growing, action.to - action.from);
      if (action.kind === "remove") this.#resize(action.group, action.from - action.instances.length, action.instances);
      else this.#resize(action.group, action.to);
      this.#apply({ kind: "group-written", write: action, outcome: { kind: "accepted" } });
    }
  }

  #resize(groupId: string, target: number, removed: readonly string[] = []): void {
    const group = this.#groups.get(groupId) as Group;
    this.simulation.deleteNodes(removed);
    this.#groups.set(groupId, {
      ...group,
      target,
      instances: group.instances.filter(({ id }) => !removed.includes(id)),
    });
  }

  /** Takes the nodes of each new move away at once, where the planner would spend some passes on each drain. */
  #finishConsolidations({ nodes: verdicts }: Plan): boolean {
    const { state } = this.simulation.world;
    const commands = new Map(this.#stored.commands);
    for (const [id, { cause, nodes, pending }] of commands) {
      if (cause !== "consolidated" || pending.length < nodes.length) continue;
      commands.delete(id);
      for (const name of nodes) {
        const pods = largestFirst([...state.loadOf(name).pods].filter((pod) => !belongsToNode(pod)));
        const group = this.#groups.get(verdicts.get(name)?.group ?? "") as Group;
        this.simulation.evict(pods);
        this.evictions += pods.length;
        this.#resize(group.id, group.target - 1, [name]);
      }
    }
    if (commands.size === this.#stored.commands.size) return false;
    this.#stored = { ...this.#stored, commands, consolidation: new Map() };
    return true;
  }

  /** The new nodes are what the planner predicts, since nothing else tells. */
  #launch(state: NodeGroupState, count: number): void {
    if (!state.template || count === 0) return;
    const group = this.#groups.get(state.id) as Group;
    const next = new FutureNodes(this.simulation.world.state).next(state, state.template);
    const launched = Array.from({ length: count }, () => instanceOf(this.simulation.boot(group.id, next)));
    this.#groups.set(group.id, {
      ...group,
      instances: [...group.instances, ...launched],
      target: group.target + count,
    });
  }

  #apply(outcome: ActionOutcome): void {
    const { snapshot, settings, nowMs } = this.#situation;
    this.#stored = applyOutcome(this.#stored, outcome, { cluster: snapshot.cluster, settings, atMs: nowMs });
  }
}

export function settle(situation: Situation, progress: Progress): Forecast {
  const nodeCount = situation.snapshot.cluster.all("nodes").size;
  const settings = hurried(situation.settings, nodeCount, situation.nowMs);
  const forecaster = new Forecaster({ ...situation, settings });
  const { clock, state: cluster } = forecaster.simulation.world;
  const deadlineMs = performance.now() + LONGEST_WORK_MS;
  let [changedMs, idlePasses, deferredBefore] = [clock.now(), 0, Infinity];
  for (let passes = 1; ; passes++) {
    const { plan, busy } = forecaster.step();
    progress(() => `Looking ahead: pass ${passes}, at ${dollars(plan.bill.current)} an hour`);
    if (busy) changedMs = clock.now();
    idlePasses = busy ? 0 : idlePasses + 1;

    // A pass with too much to do leaves some nodes to the next. Once that stops helping, only time does.
    const deferred = [...plan.nodes.values()].filter(({ reason }) => reason.kind === "deferred").length;
    const unfinished = idlePasses < 2 || deferred < deferredBefore;
    deferredBefore = deferred;
    const settled = !unfinished && plan.wakeAtMs > changedMs + LONGEST_QUIET_MS;
    if (settled || passes >= MOST_PASSES || performance.now() > deadlineMs) {
      const coarse = settings.coarse === true;
      const { evictions } = forecaster;
      return { plan: forecaster.finish(plan), cluster, nowMs: clock.now(), evictions, settled, coarse };
    }
    clock.advance(Math.max(SECOND_MS, unfinished ? 0 : plan.wakeAtMs - clock.now()));
  }
}
