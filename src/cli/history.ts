import type { Archive } from "../history/archive.ts";
import { DECISIONS_KEY, decodeDecisions, encodeDecisions } from "../history/latest-decisions.ts";
import { RecentRecords } from "../history/recent-records.ts";
import { Recorder } from "../history/recorder.ts";
import { STORY_PATH, storyRoute } from "../history/story/route.ts";
import { SECOND_MS } from "../model/duration.ts";
import { type Labels, labelOf } from "../model/labels.ts";
import type { Clock } from "../ports/clock.ts";
import type { ClusterPort } from "../ports/cluster.ts";
import type { Log } from "../ports/log.ts";
import type { Observer } from "../ports/observer.ts";
import type { Routes } from "../report/http.ts";
import type { Flags } from "./flags/parse.ts";
import { plannerFlagsOf } from "./planner-flags.ts";
import { VERSION } from "./version.ts";

export interface HistoryContext {
  readonly cluster: Pick<ClusterPort, "state" | "onChange" | "readStatus">;
  readonly clock: Clock;
  readonly log: Log;
  /** Hears of a disk that fails. */
  readonly observer: Pick<Observer, "happened">;
}

export interface History {
  readonly recorder: Recorder;
  /** Absent when nothing serves stories. */
  readonly archive: Archive | undefined;
  /** For `--address`. Stories name pods, so they are served there only when snapshots are. */
  readonly routes: Routes;
  /** The key of the status ConfigMap, once that of the last leader has been read. */
  statusKeys(): Labels;
  /** Records as the leader until the signal aborts. */
  lead(signal: AbortSignal): Promise<void>;
}

const TROUBLE = "HistoryNotWritten";
const RETRY_MS = 10 * SECOND_MS;

export async function createHistory(flags: Flags, { cluster, clock, log, observer }: HistoryContext): Promise<History> {
  const directory = flags["history-dir"] || undefined;
  const servesStories = Boolean(flags["dashboard-address"]) || flags["debugging-snapshot-enabled"];
  const onTrouble = (message: string | undefined): void => {
    if (message) log.warn(message);
    else log.info(`The history is written to ${directory} again.`);
    observer.happened(
      message ? { kind: "trouble", id: TROUBLE, reason: TROUBLE, message } : { kind: "trouble-ended", id: TROUBLE },
    );
  };
  const writer =
    directory === undefined
      ? undefined
      : new (await import("../history/writer.ts")).HistoryWriter({
          directory,
          maxBytes: flags["history-max-size"],
          clock,
          onTrouble,
        });
  const recent = new RecentRecords({ onlyDecisions: !servesStories });
  const recorder = new Recorder({
    cluster,
    clock,
    sinks: writer ? [writer, recent] : [recent],
    withoutWaits: !writer && !servesStories,
    release: VERSION,
    dryRun: flags["dry-run"],
    scanIntervalMs: flags["scan-interval"],
    flags: plannerFlagsOf(flags),
  });

  let saved: { readonly revision: number; readonly keys: Labels } | undefined;
  async function inherit(signal: AbortSignal): Promise<void> {
    while (flags["write-status-configmap"] && !flags["dry-run"] && !saved) {
      const status = await cluster.readStatus(signal).then(
        (document) => document?.data ?? {},
        () => undefined,
      );
      if (!status) {
        await clock.sleep(RETRY_MS, signal);
        continue;
      }
      const text = labelOf(status, DECISIONS_KEY);
      const { records, fault } = text === undefined ? { records: [] } : decodeDecisions(text);
      if (fault) log.warn(`Starting without the decisions of the last leader: ${fault}`);
      if (records.length > 0) recent.inherit(records);
      saved = { revision: 0, keys: {} };
    }
  }

  const archive = servesStories
    ? new (await import("../history/archive.ts")).Archive(recent, clock, directory)
    : undefined;
  return {
    recorder,
    archive,
    routes: new Map(archive && flags["debugging-snapshot-enabled"] ? [[STORY_PATH, storyRoute(archive)]] : []),
    statusKeys() {
      if (saved && saved.revision !== recent.revision)
        saved = { revision: recent.revision, keys: { [DECISIONS_KEY]: encodeDecisions(recent.decisions) } };
      return saved?.keys ?? {};
    },
    async lead(signal) {
      signal.addEventListener("abort", () => recorder.stop(), { once: true });
      // It only ends early by the signal, and the writer must still be awaited then.
      await Promise.all([inherit(signal).catch(() => {}), writer?.run(signal)]);
    },
  };
}
