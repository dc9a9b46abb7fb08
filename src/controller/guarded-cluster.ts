import { MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import type { Kind } from "../model/facts.ts";
import type { Node, NodeEdit } from "../model/node.ts";
import { belongsToNode, type Pod } from "../model/pod.ts";
import type { ClusterPort, WatchedCluster, WriteOutcome } from "../ports/cluster.ts";
import { type MonitorOptions, WatchMonitor } from "./watch-monitor.ts";

/** How long a watch may be silent before it is probed. No plan can do without pods and nodes. */
const SILENCE_MS = { essential: 10 * SECOND_MS, other: 2 * MINUTE_MS };

const needsEviction = (pod: Pod): boolean =>
  !belongsToNode(pod) && pod.phase !== "finished" && pod.deletionMs === undefined;

const podGist = ({ phase, deletionMs }: Pod): string => `${phase} ${deletionMs !== undefined}`;

const nodeGist = (node: Node | undefined): string | undefined =>
  node && JSON.stringify([node.taints.map(({ key }) => key).sort(), node.unschedulable, node.ready]);

/** A cluster whose cache is checked against the API server, since a watch can stay open and deliver nothing. */
export class GuardedCluster implements ClusterPort {
  readonly state: ClusterPort["state"];
  readonly #inner: WatchedCluster;
  readonly #options: MonitorOptions;
  readonly #monitors = new Map<Kind, WatchMonitor>();

  constructor(inner: WatchedCluster, options: MonitorOptions) {
    this.state = inner.state;
    this.#inner = inner;
    this.#options = options;
    inner.onChange(({ kind, before, after }) => this.#monitors.get(kind)?.changed((after ?? before)?.key ?? ""));
  }

  async start(signal: AbortSignal): Promise<void> {
    await this.#inner.start(signal);
    for (const kind of new Set<Kind>(["pods", "nodes", ...this.state.kinds()])) {
      const monitor = new WatchMonitor(this.#inner, kind, this.#options, signal);
      this.#monitors.set(kind, monitor);
      void monitor.run(SILENCE_MS[kind === "pods" || kind === "nodes" ? "essential" : "other"]);
    }
  }

  problem(): string | undefined {
    return this.#inner.problem() ?? this.#staleness();
  }

  /** Also throws when pods remain to be evicted and the cache, on which their drain was planned, proves wrong. */
  async readPodsOn(nodeName: string, signal: AbortSignal): Promise<readonly Pod[]> {
    const monitor = this.#monitors.get("pods");
    if (!monitor) return this.#inner.readPodsOn(nodeName, signal);
    const { missed } = monitor;
    const audit = monitor.beginAudit();
    let pods: readonly Pod[] = [];
    let differing: string[] = [];
    try {
      pods = await this.#inner.readPodsOn(nodeName, signal);
      differing = this.#differing(nodeName, pods);
    } finally {
      await audit.end(differing);
    }
    if (!pods.some(needsEviction)) return pods;
    // The read says nothing about the nodes that the pods are to go to.
    await monitor.verify();
    signal.throwIfAborted();
    if (monitor.missed > missed) throw new Error("the watch of pods missed changes, so the drain must be planned anew");
    return pods;
  }

  async editNode(
    name: string,
    edit: (node: Node) => NodeEdit | undefined,
    signal: AbortSignal,
    beforeWrite?: () => Promise<void>,
  ): Promise<WriteOutcome> {
    const audit = this.#monitors.get("nodes")?.beginAudit();
    let differs = false;
    const compare = (fresh: Node): NodeEdit | undefined => {
      differs = nodeGist(fresh) !== nodeGist(this.state.get("nodes", name));
      return edit(fresh);
    };
    try {
      const outcome = await this.#inner.editNode(name, compare, signal, beforeWrite);
      if (outcome.kind === "gone") differs = this.state.get("nodes", name) !== undefined;
      return outcome;
    } finally {
      void audit?.end(differs ? [name] : []);
    }
  }

  async evict(pod: Pod, graceSeconds: number, signal: AbortSignal): Promise<WriteOutcome> {
    const message = this.#staleness();
    return message ? { kind: "failed", message } : this.#inner.evict(pod, graceSeconds, signal);
  }

  readonly onChange: ClusterPort["onChange"] = (...args) => this.#inner.onChange(...args);
  readonly setSurged: ClusterPort["setSurged"] = (...args) => this.#inner.setSurged(...args);
  readonly nominate: ClusterPort["nominate"] = (...args) => this.#inner.nominate(...args);
  readonly mayPatchPods: ClusterPort["mayPatchPods"] = (...args) => this.#inner.mayPatchPods(...args);
  readonly setDeletionCost: ClusterPort["setDeletionCost"] = (...args) => this.#inner.setDeletionCost(...args);
  readonly setConditions: ClusterPort["setConditions"] = (...args) => this.#inner.setConditions(...args);
  readonly readStatus: ClusterPort["readStatus"] = (...args) => this.#inner.readStatus(...args);
  readonly writeStatus: ClusterPort["writeStatus"] = (...args) => this.#inner.writeStatus(...args);
  readonly recordEvent: ClusterPort["recordEvent"] = (...args) => this.#inner.recordEvent(...args);

  #staleness(): string | undefined {
    const kind = (["pods", "nodes"] as const).find((each) => this.#monitors.get(each)?.stale);
    return kind && `the watch of ${kind} is behind the API server, and they are being listed again`;
  }

  /** The keys of the pods on which a read of one node and the cache disagree. */
  #differing(nodeName: string, pods: readonly Pod[]): string[] {
    const gistsOf = (all: Iterable<Pod>): Map<string, string> =>
      new Map([...all].filter(({ phase }) => phase !== "finished").map((pod) => [pod.key, podGist(pod)]));
    const [read, cached] = [gistsOf(pods), gistsOf(this.state.loadOf(nodeName).pods)];
    return [...read.keys(), ...cached.keys()].filter((key) => read.get(key) !== cached.get(key));
  }
}
