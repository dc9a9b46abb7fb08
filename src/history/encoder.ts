import { toJson } from "../model/json.ts";
import { VALUES_KEPT } from "./format.ts";
import type { HistoryRecord, RecordedFact, RecordedKind } from "./records.ts";
import { changedFields } from "./state.ts";

/** The other fields of the same fact may bring new values before its line is read. */
const OLDEST_NAMED_VALUE = VALUES_KEPT - 256;

const isShareable = (value: unknown): value is object =>
  typeof value === "object" && value !== null && Object.keys(value).length > 0;

/** `toJson` is several times slower, and differs only where plain JSON has a null for Infinity. */
function jsonOf(value: object): string {
  const plain = JSON.stringify(value);
  return plain.includes("null") ? toJson(value) : plain;
}

/** Turns records into the lines of one segment. */
export class SegmentEncoder {
  readonly #rows = new Map<RecordedKind, Map<string, { readonly number: number; fact: RecordedFact }>>();
  /** By identity: the cluster's facts share their equal values already. */
  readonly #values = new WeakMap<object, number>();
  #rowCount = 0;
  #valueCount = 0;
  #atMs: number;

  constructor(startMs: number) {
    this.#atMs = startMs;
  }

  /** Empty for a change that changes nothing. */
  encode(record: HistoryRecord): string {
    const lines = this.#linesOf(record);
    return lines && this.advance(record.atMs) + lines;
  }

  advance(toMs: number): string {
    const passedMs = Math.round(toMs - this.#atMs);
    if (passedMs <= 0) return "";
    this.#atMs += passedMs;
    return `${passedMs}\n`;
  }

  put(kind: RecordedKind, fact: RecordedFact): string {
    const rows = this.#rows.get(kind) ?? new Map();
    this.#rows.set(kind, rows);
    const row = rows.get(fact.key);
    const changed = changedFields(row?.fact, fact);
    if (row) row.fact = fact;
    else rows.set(fact.key, { number: this.#rowCount++, fact });
    if (changed.length === 0) return "";

    let values = "";
    const fields: Record<string, unknown> = {};
    for (const field of changed) {
      const value: unknown = fact[field as keyof RecordedFact];
      fields[field] = value ?? null;
      if (!isShareable(value)) continue;
      let number = this.#values.get(value);
      if (number === undefined || this.#valueCount - number > OLDEST_NAMED_VALUE) {
        number = this.#valueCount++;
        this.#values.set(value, number);
        values += `["=",${jsonOf(value)}]\n`;
      }
      fields[field] = [number];
    }
    return `${values}${row ? `["~",${row.number}` : `["+","${kind}"`},${jsonOf(fields)}]\n`;
  }

  #linesOf(record: HistoryRecord): string {
    if (record.kind !== "changed") return `["!",${jsonOf({ ...record, atMs: undefined })}]\n`;
    if (record.after) return this.put(record.of, record.after);
    const [rows, key] = [this.#rows.get(record.of), record.before?.key ?? ""];
    const row = rows?.get(key);
    rows?.delete(key);
    return row ? `["-",${row.number}]\n` : "";
  }
}
