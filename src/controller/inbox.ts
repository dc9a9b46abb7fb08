import type { ActionOutcome, Reading } from "../model/inputs.ts";
import type { Clock } from "../ports/clock.ts";
import type { Change } from "../ports/cluster.ts";

export type Input = { readonly kind: "cluster-changed"; readonly change: Change } | Reading | ActionOutcome;

/** The one way into the controller. Inputs are delivered in order, each with the time at which it came. */
export class Inbox {
  readonly #clock: Pick<Clock, "now">;
  readonly #deliver: (input: Input, atMs: number) => void;
  #held: [Input, number][] | undefined;

  constructor(clock: Pick<Clock, "now">, deliver: (input: Input, atMs: number) => void) {
    this.#clock = clock;
    this.#deliver = deliver;
  }

  send(input: Input): void {
    if (this.#held) this.#held.push([input, this.#clock.now()]);
    else this.#deliver(input, this.#clock.now());
  }

  /** Queues inputs until `release`. A pass replaces the stored state, and would overwrite an outcome applied meanwhile. */
  hold(): void {
    this.#held ??= [];
  }

  release(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const [input, atMs] of held) this.#deliver(input, atMs);
  }
}
