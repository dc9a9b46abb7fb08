/** Tries changes one after another, each on top of those that were kept, and keeps those that pay. */
import { strandsMore } from "../replay/figures.ts";
import type { Scenario } from "../replay/scenario.ts";
import { type Change, joined, type Topic } from "./changes.ts";
import type { Outcome, Pricer, Trial } from "./trials.ts";

/** A smaller share of the bill is within the play of chance, and not worth a change. */
export const LEAST_SAVING = 0.02;

export interface SearchOptions {
  /** The scenario of the present, with these arguments laid over it. */
  readonly scenarioOf: (args: readonly string[]) => Scenario;
  readonly price: Pricer;
  readonly skipped: readonly Topic[];
  readonly progress: (title: string, share: number) => void;
}

export interface Tried extends Change {
  /** With the changes that were kept before it, and with it too. */
  readonly before: Outcome;
  readonly after: Outcome;
  readonly verdict: "kept" | "small-saving" | "strands-pods";
}

/** When a change that does not pay by itself goes into the next trials, to be kept if they pay together. */
export type Carry = "never" | "if-cheaper" | "always";

interface Attempt {
  parts: readonly Change[];
  readonly before: Trial;
  readonly after: Trial;
  readonly verdict: Tried["verdict"];
}

export const outcomeIn = ({ perHour, evictions, waitMinutes, stuckPods }: Trial): Outcome => ({
  perHour,
  evictions,
  waitMinutes,
  stuckPods,
});

export class Search {
  /** With all that was kept. */
  current: Trial;
  readonly #options: SearchOptions;
  readonly #unchanged: Trial;
  #attempts: Attempt[] = [];
  #carried: Attempt[] = [];

  constructor(options: SearchOptions, unchanged: Trial) {
    this.#options = options;
    this.#unchanged = unchanged;
    this.current = unchanged;
  }

  get tried(): Tried[] {
    return this.#attempts.flatMap(({ parts: [first, ...others], before, after, verdict }) =>
      first ? { ...joined(first, others), before: outcomeIn(before), after: outcomeIn(after), verdict } : [],
    );
  }

  /** Of what is kept or carried, as are `scenario` and `latest`. */
  get args(): string[] {
    const kept = this.#attempts.filter(({ verdict }) => verdict === "kept");
    return [...kept, ...this.#carried].flatMap(({ parts }) => parts.flatMap(({ args }) => args));
  }

  get scenario(): Scenario {
    return this.#options.scenarioOf(this.args);
  }

  get latest(): Trial {
    return this.#carried.at(-1)?.after ?? this.current;
  }

  /** Resolves to whether the next trials include it. */
  async attempt(change: Change | undefined, carry: Carry = "never"): Promise<boolean> {
    const { price, scenarioOf, skipped, progress } = this.#options;
    if (!change || skipped.includes(change.topic)) return false;
    const after = await price(scenarioOf([...this.args, ...change.args]), (share) => progress(change.title, share));
    const strands = strandsMore(after, this.#unchanged);
    if (!strands && this.current.perHour - after.perHour > LEAST_SAVING * this.#unchanged.perHour) {
      const parts = [...this.#carried.flatMap((each) => each.parts), change];
      this.#attempts = this.#attempts.filter((each) => !this.#carried.includes(each));
      this.#attempts.push({ parts, before: this.current, after, verdict: "kept" });
      [this.current, this.#carried] = [after, []];
      return true;
    }
    const before = this.latest;
    const attempt: Attempt = { parts: [change], before, after, verdict: strands ? "strands-pods" : "small-saving" };
    this.#attempts.push(attempt);
    const isCarried = !strands && (carry === "always" || (carry === "if-cheaper" && after.perHour < before.perHour));
    if (isCarried) this.#carried.push(attempt);
    return isCarried;
  }

  dropCarried(): void {
    this.#carried = [];
  }

  /** Takes out of a kept change what its trials showed to be idle. */
  narrow(change: Change, to: Change | undefined): void {
    for (const attempt of this.#attempts.filter(({ verdict }) => verdict === "kept"))
      attempt.parts = attempt.parts.flatMap((part) => (part === change ? (to ?? []) : part));
  }
}
