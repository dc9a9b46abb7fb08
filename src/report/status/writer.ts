import { SECOND_MS } from "../../model/duration.ts";
import type { Clock } from "../../ports/clock.ts";
import type { ClusterPort, StatusDocument } from "../../ports/cluster.ts";
import type { Log } from "../../ports/log.ts";
import type { Activity, Observer, Pass } from "../../ports/observer.ts";
import { describeStall, StallTracker } from "../stall.ts";
import { StatusRenderer } from "./document.ts";
import { ALIVE_ANNOTATION } from "./setup.ts";
import { summarize } from "./summary.ts";

const SHORTEST_GAP_MS = SECOND_MS;
const RETRY_MS = 10 * SECOND_MS;
// Short of a minute, so that a slow write still lands within one.
const LONGEST_GAP_MS = 50 * SECOND_MS;

/** Gives Bellows's own keys of the ConfigMap. One that is left out stays as it is. */
export type OwnKeys = (pass: Pass) => StatusDocument["data"];

function withOwnKeys(document: StatusDocument, own: StatusDocument["data"] | undefined, nowMs: number): StatusDocument {
  if (own === undefined) return document;
  return {
    annotations: { ...document.annotations, [ALIVE_ANNOTATION]: new Date(nowMs).toISOString() },
    data: { ...document.data, ...own },
  };
}

/** Keeps the status ConfigMap. A pass only leaves its plan here; the work is done at most once a second. */
export class StatusWriter implements Observer {
  readonly #cluster: Pick<ClusterPort, "writeStatus" | "problem">;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #ownKeys: OwnKeys | undefined;
  readonly #renderer = new StatusRenderer();
  readonly #stalls = new StallTracker();
  #pass: Pass | undefined;
  #news = new AbortController();
  #written = { content: "", atMs: -Infinity };
  #failing = false;

  constructor(cluster: Pick<ClusterPort, "writeStatus" | "problem">, clock: Clock, log: Log, ownKeys?: OwnKeys) {
    this.#cluster = cluster;
    this.#clock = clock;
    this.#log = log;
    this.#ownKeys = ownKeys;
  }

  passed(pass: Pass): void {
    this.#pass = pass;
    this.#stalls.passed(pass);
    this.#news.abort();
  }

  happened(activity: Activity): void {
    const before = this.#stalls.current;
    this.#stalls.happened(activity);
    if (this.#stalls.current !== before) this.#news.abort();
  }

  /** Writes until the signal aborts. The ConfigMap stays, as the next leader reads its memory there. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener("abort", () => this.#news.abort(), { once: true });
    // A quick first pass spares the write of "Initializing", and the gap after it.
    await this.#rest(SHORTEST_GAP_MS, this.#news.signal);
    while (!signal.aborted) {
      this.#news = new AbortController();
      await this.#writeIfDue(signal);
      await this.#rest(this.#failing ? RETRY_MS : SHORTEST_GAP_MS, signal);
      const heartbeatInMs = Math.min(LONGEST_GAP_MS, this.#written.atMs + LONGEST_GAP_MS - this.#clock.now());
      if (!this.#failing) await this.#rest(heartbeatInMs, this.#news.signal);
    }
  }

  async #writeIfDue(signal: AbortSignal): Promise<void> {
    const nowMs = this.#clock.now();
    const summary = this.#pass && summarize(this.#pass.plan);
    const stall = this.#stalls.current;
    const message = stall ? describeStall(stall) : summary ? undefined : this.#cluster.problem();
    const own = this.#pass && this.#ownKeys?.(this.#pass);
    const content = JSON.stringify([summary, message, own]);
    const fresh = Math.abs(nowMs - this.#written.atMs) < LONGEST_GAP_MS;
    if (content === this.#written.content && fresh && !this.#failing) return;

    const document = this.#renderer.render({ summary, message, probedMs: this.#pass?.nowMs ?? nowMs }, nowMs);
    const outcome = await this.#cluster.writeStatus(withOwnKeys(document, own, nowMs), signal);
    if (outcome.kind === "failed" && !this.#failing && !signal.aborted) {
      this.#log.warn(`The status ConfigMap cannot be written: ${outcome.message}`);
    }
    this.#failing = outcome.kind !== "done";
    this.#written = { content, atMs: nowMs };
  }

  async #rest(ms: number, until: AbortSignal): Promise<void> {
    if (ms > 0 && !until.aborted) await this.#clock.sleep(ms, until).catch(() => {});
  }
}
