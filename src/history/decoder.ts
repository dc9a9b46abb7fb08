import { Interner, internShape } from "../model/intern.ts";
import { isRecord } from "../model/json.ts";
import type { PodShape } from "../model/pod.ts";
import { VALUES_KEPT, WHOLE_MARK } from "./format.ts";
import type { HistoryRecord, RecordedFact, RecordedKind } from "./records.ts";

/** Leaves out what a reader does not need. That is decided before a line is parsed, and so saves most of the time. */
export interface Selection {
  /** The kinds of fact to read. `setup` is always read, and so are events. */
  readonly kinds?: readonly RecordedKind[] | undefined;
  /** Leaves out most pods and waits that have no such text in their name. */
  readonly podName?: string | undefined;
}

export interface Row {
  readonly kind: RecordedKind;
  fact: RecordedFact;
}

const values = new Interner<object>();

/** Pods that are copied from one object share a hidden class, whatever fields they have. */
const BLANK_POD = Object.fromEntries(
  "key name shape traits labels volumes devices createdMs deletionMs nodeName nominatedNodeName phase ready scheduling triedRevision disruption"
    .split(" ")
    .map((field) => [field, undefined]),
);

/** The scheduling rules tell shapes apart by identity. */
function withInternedShape(field: string, value: Record<string, unknown>): object {
  if (field === "shape") return internShape(value as Partial<PodShape>);
  return isRecord(value.shape) ? { ...value, shape: internShape(value.shape) } : value;
}

/** Turns the lines of one segment, after its header, back into records. It throws at a line that is damaged. */
export class SegmentDecoder {
  /** The selected facts as of the last line. */
  readonly rows = new Map<number, Row>();
  atMs: number;
  /** Whether the whole first state has been read. */
  whole = false;
  readonly #selection: Selection;
  /** A value stays its line until a selected fact names it. */
  readonly #values: (string | object)[] = [];
  #rowCount = 0;
  #valueCount = 0;

  constructor(startMs: number, selection: Selection) {
    this.atMs = startMs;
    this.#selection = selection;
  }

  decode(line: string): HistoryRecord | undefined {
    // The commonest lines are tried first.
    if (line[2] === "~" || line[2] === "-") return this.#change(line);
    if (/^\d+$/.test(line)) this.atMs += Number(line);
    else if (line.startsWith('["=",')) this.#values[this.#valueCount++ % VALUES_KEPT] = line;
    else if (line.startsWith('["+","')) return this.#add(line);
    else if (line.startsWith('["!",{"kind":')) return { ...JSON.parse(line)[1], atMs: this.atMs };
    else if (line === WHOLE_MARK) this.whole = true;
    else throw new Error("a line is of no known form");
    return undefined;
  }

  #add(line: string): HistoryRecord | undefined {
    const number = this.#rowCount++;
    const kind = line.slice(6, line.indexOf('"', 6)) as RecordedKind;
    const { kinds, podName } = this.#selection;
    if (kinds && kind !== "setup" && !kinds.includes(kind)) return undefined;
    if (podName && (kind === "pods" || kind === "waits") && !line.includes(podName)) return undefined;
    const fact = this.#patched(kind === "pods" ? BLANK_POD : {}, line);
    if (typeof fact.key !== "string") throw new Error("a fact has no key");
    this.rows.set(number, { kind, fact });
    return this.#record(kind, undefined, fact);
  }

  #change(line: string): HistoryRecord | undefined {
    const number = Number.parseInt(line.slice(5, 20), 10);
    const row = this.rows.get(number);
    if (!row) return undefined;
    const before = row.fact;
    if (line[2] === "-") {
      this.rows.delete(number);
      return this.#record(row.kind, before, undefined);
    }
    row.fact = this.#patched(before, line);
    return this.#record(row.kind, before, row.fact);
  }

  #record(of: RecordedKind, before: RecordedFact | undefined, after: RecordedFact | undefined): HistoryRecord {
    return { atMs: this.atMs, kind: "changed", of, before, after } as HistoryRecord;
  }

  #patched(before: object, line: string): RecordedFact {
    const fields: Record<string, unknown> = JSON.parse(line)[2];
    const fact: Record<string, unknown> = { ...before };
    for (const field in fields) {
      const value = fields[field];
      fact[field] = Array.isArray(value) && value.length > 0 ? this.#value(field, value[0]) : (value ?? undefined);
    }
    return fact as unknown as RecordedFact;
  }

  #value(field: string, number: number): object {
    const known = this.#values[number % VALUES_KEPT];
    if (known === undefined) throw new Error(`the ${field} of a fact is not in the file`);
    if (typeof known !== "string") return known;
    const value = values.get(known, () => withInternedShape(field, JSON.parse(known)[1]));
    this.#values[number % VALUES_KEPT] = value;
    return value;
  }
}
