import { SECOND_MS } from "../model/duration.ts";
import type { Kind } from "../model/facts.ts";
import type { Node, NodeEdit } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import type { Random } from "../model/random.ts";
import type { World } from "./world.ts";

export interface Call {
  readonly server: "cloud" | "cluster";
  /** The port's method. The reads inside a write are `readGroup` and `readNode`. */
  readonly operation: string;
  readonly write: boolean;
}

export type CallFault =
  | { readonly kind: "throttle"; readonly retryAfterSeconds: number }
  | { readonly kind: "deny" }
  | { readonly kind: "outage" }
  /** The call takes effect, and the caller hears of a failure. */
  | { readonly kind: "lose-reply" }
  /** `observe` repeats its last answer. */
  | { readonly kind: "stale-read" }
  | { readonly kind: "delay"; readonly ms: number }
  /** The caller dies, before its request is sent or after it has taken effect. */
  | { readonly kind: "kill"; readonly when: "before" | "after" };

/** The chance that each kind of fault strikes a call. */
export type FaultRates = Partial<Record<CallFault["kind"], number>>;

/** Says what goes wrong with a call, if anything. It sees every call, so it can also count them or act on them. */
export type FaultScript = (call: Call) => CallFault | undefined | void;

/** An admission webhook. Each hook returns the text of its refusal, or nothing to let the write through. */
export interface Webhook {
  readonly editNode?: (node: Node, edit: NodeEdit) => string | undefined;
  readonly evict?: (pod: Pod) => string | undefined;
}

/** What goes wrong between a process and its servers. The public fields are levers: set them at any time. */
export class Faults {
  rates: FaultRates = {};
  /** How far the watch of each kind is behind, on top of the usual few milliseconds. */
  watchLagMs: Partial<Record<Kind, number>> = {};
  /** Until then no watch delivers, and the view says that it has a problem. */
  watchesBrokenUntilMs = 0;
  /** Until then the watch of each kind stays open and delivers nothing, and the view knows of no problem. */
  deafUntilMs: Partial<Record<Kind, number>> = {};
  webhook: Webhook = {};
  /** The right that deletion costs need, and that Cluster Autoscaler's role lacks. */
  mayPatchPods = false;
  /** Kinds that a process that starts from now on may not list. */
  forbidden: readonly Kind[] = [];
  /** What a process's clock is ahead of the true time by. Its sleeps are not affected. */
  clockSkewMs = 0;

  readonly #world: World;
  readonly #random: Random;
  readonly #scripts = new Set<FaultScript>();

  constructor(world: World) {
    this.#world = world;
    this.#random = world.random("faults");
  }

  /** Returns the function that ends the script. */
  script(script: FaultScript): () => void {
    this.#scripts.add(script);
    return () => void this.#scripts.delete(script);
  }

  /** Strikes one call: the next of this operation, or the one that comes after this many others. */
  once(which: string | number, fault: CallFault): void {
    let calls = 0;
    const end = this.script(({ operation }) => {
      if (which !== operation && which !== calls++) return undefined;
      end();
      return fault;
    });
  }

  /** The clock stays where it has jumped to. */
  heal(): void {
    this.rates = {};
    this.watchLagMs = {};
    this.deafUntilMs = {};
    this.webhook = {};
    this.forbidden = [];
    this.#scripts.clear();
  }

  admit(call: Call): CallFault | undefined {
    let fault: CallFault | undefined;
    for (const script of this.#scripts) fault = (script(call) as CallFault | undefined) ?? fault;
    fault ??= this.#draw(call);
    if (fault) this.#world.journal.record({ kind: "fault", what: `${fault.kind} in ${call.operation}` });
    return fault;
  }

  #draw({ operation }: Call): CallFault | undefined {
    const random = this.#random;
    const kind = (Object.keys(this.rates) as CallFault["kind"][]).find((each) => random.chance(this.rates[each] ?? 0));
    switch (kind) {
      case undefined:
        return undefined;
      case "throttle":
        return { kind, retryAfterSeconds: random.between(1, 60) };
      case "delay":
        return { kind, ms: random.between(SECOND_MS, 20 * SECOND_MS) };
      case "kill":
        return { kind, when: random.chance(0.5) ? "before" : "after" };
      case "stale-read":
        return operation === "observe" ? { kind } : undefined;
      default:
        return { kind };
    }
  }
}
