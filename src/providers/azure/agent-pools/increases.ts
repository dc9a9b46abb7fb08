import type { LaunchFailure } from "../../../model/group.ts";
import type { Clock } from "../../../ports/clock.ts";
import { READ_LAG_MS } from "../../shared/own-writes.ts";
import { failureOf } from "../errors.ts";
import type { Deployment } from "./api.ts";
import type { Range } from "./arm-template.ts";

/** Cluster Autoscaler's too, so that either clears the other's out of the history. */
export const DEPLOYMENT_PREFIX = "cluster-autoscaler-";

interface Increase {
  /** The numbers whose machines have not been listed yet. */
  readonly awaited: Set<number>;
  /** `sent` is accepted but not listed yet, and `unknown` got no answer. */
  state: Deployment["state"] | "sent" | "unknown";
  sinceMs: number;
}

const numbersIn = ({ first, end }: Range): Set<number> =>
  new Set(Array.from({ length: Math.max(0, end - first) }, (_, index) => first + index));

/**
 * A pool's deployments that are under way. An availability set has no size to ask for, so its target is its machines
 * and those that deployments have yet to make. A deployment's name tells which those are, also after a restart.
 */
export class Increases {
  /** Why the last one ended short of machines. */
  failure: LaunchFailure | undefined;
  readonly #prefix: string;
  readonly #clock: Clock;
  readonly #increases = new Map<string, Increase>();

  constructor(pool: string, clock: Clock) {
    this.#prefix = `${DEPLOYMENT_PREFIX}${pool.toLowerCase()}-`;
    this.#clock = clock;
  }

  nameFor({ first, end }: Range): string {
    return `${this.#prefix}${first}-${end}-${this.#clock.now().toString(36)}`;
  }

  record(name: string, range: Range, state: "sent" | "unknown"): void {
    this.#increases.set(name, { awaited: numbersIn(range), state, sinceMs: this.#clock.now() });
    this.failure = undefined;
  }

  get any(): boolean {
    return this.#increases.size > 0;
  }

  get inDoubt(): boolean {
    return [...this.#increases.values()].some(({ state }) => state === "unknown");
  }

  get awaited(): number[] {
    return [...this.#increases.values()].flatMap(({ state, awaited }) => (state === "unknown" ? [] : [...awaited]));
  }

  /** `numbers` are those of the machines that were listed after `deployments`. */
  update(deployments: readonly Deployment[], numbers: readonly number[]): void {
    const nowMs = this.#clock.now();
    for (const { name, state } of deployments) {
      const range = state === "running" && !this.#increases.has(name) ? this.#rangeOf(name) : undefined;
      if (range) this.#increases.set(name, { awaited: numbersIn(range), state, sinceMs: nowMs });
    }
    for (const [name, increase] of this.#increases) {
      for (const number of numbers) increase.awaited.delete(number);
      const listed = deployments.find((deployment) => deployment.name === name);
      if (listed && (listed.state === "running" || listed.state !== increase.state)) {
        increase.state = listed.state;
        increase.sinceMs = nowMs;
      }
      const isShort = increase.awaited.size > 0;
      if (increase.state === "failed" && isShort) {
        this.failure = failureOf(listed?.error ?? { code: "Canceled", message: `deployment ${name} was canceled` });
      }
      // The machines of one that has succeeded may be listed late.
      const isOver = increase.state === "failed" || (increase.state === "succeeded" && !isShort);
      if (isOver || nowMs - increase.sinceMs >= READ_LAG_MS) this.#increases.delete(name);
    }
  }

  #rangeOf(name: string): Range | undefined {
    const rest = name.startsWith(this.#prefix) ? name.slice(this.#prefix.length) : "";
    const [, first, end] = /^(\d{1,6})-(\d{1,6})-\w+$/.exec(rest) ?? [];
    return first === undefined ? undefined : { first: Number(first), end: Number(end) };
  }
}
