import { MINUTE_MS } from "../../model/duration.ts";
import type { Pod } from "../../model/pod.ts";
import { PRIORITY_CONFIG_MAP } from "../../model/workloads.ts";
import type { Clock } from "../../ports/clock.ts";
import type { ClusterEvent, ClusterPort } from "../../ports/cluster.ts";
import { truncate } from "../wording/phrases.ts";
import { EventGate } from "./gate.ts";

export interface EventOptions {
  readonly cluster: Pick<ClusterPort, "recordEvent">;
  readonly clock: Clock;
  readonly namespace: string;
  /** Absent when no status ConfigMap is kept; its events are then dropped. */
  readonly statusName: string | undefined;
  readonly repeats: boolean;
}

type Subject = ClusterEvent["about"];

const REPEAT_MS = 5 * MINUTE_MS;
const LONGEST_MESSAGE_BYTES = 1024;

const WARNINGS = /Failed|TimedOut/;

export const aboutPod = ({ key, name, shape }: Pod): Subject => ({
  apiVersion: "v1",
  kind: "Pod",
  namespace: shape.namespace,
  name,
  uid: key,
});

// Kubelets give a node's name as its UID, so `kubectl describe` looks for that too.
export const aboutNode = (name: string): Subject => ({ apiVersion: "v1", kind: "Node", name, uid: name });

/** Sends events. Each sort of object has its own allowance, so that a flood of one hides no other. */
export class EventSender {
  readonly #options: EventOptions;
  readonly #gates = new Map<string, EventGate>();

  constructor(options: EventOptions) {
    this.#options = options;
  }

  configMap(which?: "priority-config"): Subject | undefined {
    const name = which ? PRIORITY_CONFIG_MAP : this.#options.statusName;
    return name ? { apiVersion: "v1", kind: "ConfigMap", namespace: this.#options.namespace, name } : undefined;
  }

  /** Sends unless it is a repeat or one too many. Events with the same subject, reason and `key` are repeats. */
  offer(about: Subject | undefined, reason: string, message: string, key = message, type = typeOf(reason)): void {
    if (!about) return;
    const gate = this.gate(`${about.kind} ${reason}`);
    if (gate.admits(`${about.uid ?? about.name} ${key}`, this.#options.clock.now()))
      this.send(about, reason, message, type);
  }

  /** For callers that have asked a gate themselves. */
  send(about: Subject, reason: string, message: string, type = typeOf(reason)): void {
    this.#options.cluster.recordEvent({ about, type, reason, message: truncate(message, LONGEST_MESSAGE_BYTES) });
  }

  gate(sort: string, repeatMs = REPEAT_MS): EventGate {
    let gate = this.#gates.get(sort);
    if (!gate) {
      gate = new EventGate({ repeatMs: this.#options.repeats ? 0 : repeatMs, burst: 100, perSecond: 5 });
      this.#gates.set(sort, gate);
    }
    return gate;
  }
}

const typeOf = (reason: string): ClusterEvent["type"] => (WARNINGS.test(reason) ? "Warning" : "Normal");
