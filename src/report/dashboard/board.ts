import type { Clock } from "../../ports/clock.ts";
import type { Log, LogFields } from "../../ports/log.ts";
import type { Activity, Observer, Pass } from "../../ports/observer.ts";
import { faultsIn } from "../findings.ts";
import { describeStall, StallTracker } from "../stall.ts";
import { truncate } from "../wording/phrases.ts";
import { History, type Sample } from "./history.ts";
import { type ClusterView, clusterView, sampleOf } from "./view.ts";

const MOST_DECISIONS = 500;
const LONGEST_DECISION_BYTES = 2000;

interface Decision {
  readonly id: number;
  readonly atMs: number;
  /** The action if there was one, else the log level or `story`. */
  readonly kind: string;
  readonly text: string;
}

export interface BoardState {
  readonly subtitle: string;
  readonly nowMs: number;
  readonly faults: readonly string[];
  /** Absent until the first pass, as on a standby. */
  readonly cluster: ClusterView | undefined;
  readonly history: readonly Sample[];
  readonly decisions: readonly Decision[];
}

/** What the dashboard knows. A pass costs it one sample; all else is worked out when someone looks. */
export class Board implements Observer {
  readonly #clock: Clock;
  readonly #subtitle: string;
  readonly #history = new History();
  readonly #stalls = new StallTracker();
  readonly #decisions: Decision[] = [];
  #pass: Pass | undefined;
  #revision = 0;

  constructor(clock: Clock, subtitle: string) {
    this.#clock = clock;
    this.#subtitle = subtitle;
  }

  /** Differs whenever `state` may. */
  get revision(): number {
    return this.#revision;
  }

  passed(pass: Pass): void {
    this.#pass = pass;
    this.#stalls.passed(pass);
    this.#history.add(sampleOf(pass));
    this.#revision++;
  }

  happened(activity: Activity): void {
    this.#stalls.happened(activity);
    if (activity.kind === "stalled") this.#revision++;
  }

  note(kind: string, text: string): void {
    const short = text.length > LONGEST_DECISION_BYTES ? truncate(text, LONGEST_DECISION_BYTES) : text;
    this.#decisions.push({ id: ++this.#revision, atMs: this.#clock.now(), kind, text: short });
    if (this.#decisions.length > MOST_DECISIONS) this.#decisions.shift();
  }

  /** A log whose lines, debugging aside, are also the page's decisions. */
  tap(log: Log): Log {
    const tapped =
      (level: "info" | "warn" | "error") =>
      (message: string, fields?: LogFields): void => {
        this.note(level === "info" ? String(fields?.action ?? level) : level, message);
        log[level](message, fields);
      };
    return { debug: log.debug.bind(log), info: tapped("info"), warn: tapped("warn"), error: tapped("error") };
  }

  state(): BoardState {
    const pass = this.#pass;
    const stall = this.#stalls.current;
    const faults = pass ? faultsIn(pass.plan).map(({ message }) => message) : [];
    return {
      subtitle: this.#subtitle,
      nowMs: this.#clock.now(),
      faults: stall ? [describeStall(stall), ...faults] : faults,
      cluster: pass && clusterView(pass),
      history: this.#history.samples,
      decisions: this.#decisions,
    };
  }
}
