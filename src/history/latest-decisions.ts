/** The latest decisions as a key of the status ConfigMap, where they outlive a process that has no directory. */
import { gunzipSync, gzipSync } from "node:zlib";
import { messageOf } from "../model/errors.ts";
import { isRecord } from "../model/json.ts";
import { MIB } from "../model/quantity.ts";
import type { HistoryRecord } from "./records.ts";

export const DECISIONS_KEY = "bellows-decisions";

const VERSION = 1;
/** What the status, the memory and the setup leave of a ConfigMap when each is at its longest. */
const LONGEST_TEXT = 18_000;
const MOST_RECORDS = 800;
const LARGEST_UNPACKED_BYTES = 16 * MIB;

const DECISIONS = new Set<HistoryRecord["kind"]>([
  "joined",
  "move-started",
  "drain-started",
  "drain-stopped",
  "evicted",
  "moved",
  "removed",
  "gone",
]);
/** These lines tell of conditions, which the next process logs again. */
const STANDING_TOPICS = new Set(["info", "mark-candidate"]);

export const isDecision = (record: HistoryRecord): boolean =>
  record.kind === "logged" ? !STANDING_TOPICS.has(record.topic) : DECISIONS.has(record.kind);

/** As many of the latest as fit. UIDs do not compress, and a story needs none. */
export function encodeDecisions(records: readonly HistoryRecord[]): string {
  for (let count = Math.min(records.length, MOST_RECORDS); ; ) {
    const json = JSON.stringify(records.slice(records.length - count), (field, value) =>
      field === "key" ? "" : value,
    );
    const text = JSON.stringify({ version: VERSION, gzip: gzipSync(json).toString("base64") });
    if (text.length <= LONGEST_TEXT) return text;
    count = Math.floor((0.95 * count * LONGEST_TEXT) / text.length);
  }
}

/** A key that cannot be read has no records, and a `fault` that says why. */
export function decodeDecisions(text: string): { readonly records: HistoryRecord[]; readonly fault?: string } {
  try {
    const { version, gzip } = JSON.parse(text) as { version: unknown; gzip: string };
    if (version !== VERSION) throw new Error(`its version is ${String(version)}, and this release reads ${VERSION}`);
    const json = gunzipSync(Buffer.from(gzip, "base64"), { maxOutputLength: LARGEST_UNPACKED_BYTES }).toString();
    const records: HistoryRecord[] = JSON.parse(json);
    return {
      records: records.filter((record) => isRecord(record) && Number.isFinite(record.atMs) && isDecision(record)),
    };
  } catch (error) {
    return { records: [], fault: `key ${DECISIONS_KEY} of the status ConfigMap cannot be read: ${messageOf(error)}` };
  }
}
