/** Decodes protobuf straight into the API's JSON form, by a schema that names only the fields worth reading. */

type Scalar = "text" | "int" | "bool" | "time" | "quantity";

/** A value, and the bytes that it was read from. */
interface Reading {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
  readonly value: unknown;
}

export type Field = {
  /** What the field held last, by place in its list. Replicas repeat most of each other, so it is seldom read anew. */
  readonly last: Reading[];
} & (
  | { readonly form: "one" | "list" | "map"; readonly name: string; readonly type: Scalar | Schema }
  /** An embedded Go struct, whose fields JSON puts in the parent. */
  | { readonly form: "inline"; readonly name: ""; readonly type: Schema }
);

/** Fields by their numbers. */
export type Schema = Readonly<Record<number, Field>>;

export const one = (name: string, type: Scalar | Schema = "text"): Field => ({ form: "one", name, type, last: [] });
export const list = (name: string, type: Scalar | Schema = "text"): Field => ({ form: "list", name, type, last: [] });
export const map = (name: string, type: Scalar = "text"): Field => ({ form: "map", name, type, last: [] });
export const inline = (type: Schema): Field => ({ form: "inline", name: "", type, last: [] });

const [VARINT, FIXED_64, DELIMITED, FIXED_32] = [0, 1, 2, 5];
const LONGEST_VARINT = 10;
/** Beyond this many bytes, a call out of JavaScript pays. */
const LONGEST_COMPARED_HERE = 96;
const MOST_RECALLED_PLACES = 16;
const LONGEST_RECENT_TEXT = 64;
const RECENT_TEXTS = 1 << 13;

/** Most strings repeat from one object to the next, and finding one here is cheaper than making it. */
const recentTexts = Array.from({ length: RECENT_TEXTS }, () => "");

const damaged = (): Error => new Error("the protobuf answer is damaged");

export class Cursor {
  readonly bytes: Buffer;
  at: number;

  constructor(bytes: Buffer, at = 0) {
    this.bytes = bytes;
    this.at = at;
  }

  varint(): number {
    const first = this.bytes[this.at++];
    if (first === undefined) throw damaged();
    if (first < 0x80) return first;
    let [value, low32] = [first & 0x7f, first & 0x7f];
    for (let index = 1, scale = 0x80; index < LONGEST_VARINT; index++, scale *= 0x80) {
      const byte = this.bytes[this.at++];
      if (byte === undefined) break;
      value += (byte & 0x7f) * scale;
      if (index < 5) low32 |= (byte & 0x7f) << (7 * index);
      // Only a negative number fills all ten bytes, and those that are read here fit in 32 bits.
      if (byte < 0x80) return index === LONGEST_VARINT - 1 ? low32 : value;
    }
    throw damaged();
  }

  /** Moves to the content of a length-delimited field, and returns where it ends. */
  enter(): number {
    const length = this.varint();
    if (length < 0 || this.at + length > this.bytes.length) throw damaged();
    return this.at + length;
  }

  skip(tag: number): void {
    const wireType = tag & 7;
    if (wireType === DELIMITED) this.at = this.enter();
    else if (wireType === VARINT) this.varint();
    else if (wireType === FIXED_64) this.at += 8;
    else if (wireType === FIXED_32) this.at += 4;
    else throw damaged();
  }

  /** Enters the first length-delimited field of this number before `end`, and returns where it ends. */
  seek(fieldNumber: number, end: number): number | undefined {
    while (this.at < end) {
      const tag = this.varint();
      if (tag === ((fieldNumber << 3) | DELIMITED)) return this.enter();
      this.skip(tag);
    }
    return undefined;
  }

  /** The text from here to `end`. */
  text(end: number | undefined): string {
    if (end === undefined) return "";
    const { bytes, at: start } = this;
    const length = end - start;
    this.at = end;
    if (length > LONGEST_RECENT_TEXT) return bytes.toString("utf8", start, end);
    let hash = length;
    for (let at = start; at < end; at++) hash = (Math.imul(hash, 31) + (bytes[at] ?? 0)) | 0;
    const slot = hash & (RECENT_TEXTS - 1);
    const recent = recentTexts[slot] ?? "";
    let same = recent.length === length;
    for (let index = 0; same && index < length; index++) same = recent.charCodeAt(index) === bytes[start + index];
    if (same) return recent;
    const text = bytes.toString("utf8", start, end);
    // Characters are compared with bytes above, which holds for ASCII only.
    if (text.length === length) recentTexts[slot] = text;
    return text;
  }
}

const TIME: Schema = { 1: one("seconds", "int") };

function valueOf(cursor: Cursor, type: Scalar | Schema, end: number): unknown {
  if (type === "text") return cursor.text(end);
  if (type === "quantity") return cursor.text(cursor.seek(1, end));
  if (typeof type === "object") return decode(cursor, type, end);
  const { seconds } = decode(cursor, TIME, end);
  return typeof seconds === "number" ? new Date(seconds * 1000).toISOString() : undefined;
}

function repeats({ bytes, at }: Cursor, end: number, last: Reading): boolean {
  if (end - at !== last.end - last.start) return false;
  if (end - at > LONGEST_COMPARED_HERE) return bytes.compare(last.bytes, last.start, last.end, at, end) === 0;
  const [before, shift] = [last.bytes, last.start - at];
  for (let i = end - 1; i >= at; i--) if (bytes[i] !== before[i + shift]) return false;
  return true;
}

function recall(cursor: Cursor, { type, last }: Field, place: number, end: number): unknown {
  const known = last[place];
  if (known && repeats(cursor, end, known)) return known.value;
  const { bytes, at: start } = cursor;
  const value = valueOf(cursor, type, end);
  if (place < MOST_RECALLED_PLACES) last[place] = { bytes, start, end, value };
  return value;
}

/**
 * The message from the cursor to `end`. Empty strings are left out, as JSON leaves them out.
 * Its parts may be shared with earlier messages, and must not be changed.
 */
export function decode(
  cursor: Cursor,
  schema: Schema,
  end: number,
  into: Record<string, unknown> = {},
): Record<string, unknown> {
  while (cursor.at < end) {
    const tag = cursor.varint();
    const field = schema[tag >>> 3];
    const numeric = field?.type === "int" || field?.type === "bool";
    if (!field || (tag & 7) !== (numeric ? VARINT : DELIMITED)) {
      cursor.skip(tag);
    } else if (numeric) {
      into[field.name] = field.type === "int" ? cursor.varint() : cursor.varint() !== 0;
    } else {
      const fieldEnd = cursor.enter();
      readField(cursor, field, fieldEnd, into);
      cursor.at = fieldEnd;
    }
  }
  if (cursor.at > end) throw damaged();
  return into;
}

function readField(cursor: Cursor, field: Field, end: number, into: Record<string, unknown>): void {
  const { name, type } = field;
  if (field.form === "inline") {
    decode(cursor, field.type, end, into);
  } else if (field.form === "list") {
    const items = (into[name] ??= []) as unknown[];
    items.push(recall(cursor, field, items.length, end));
  } else if (field.form === "map") {
    const key = cursor.text(cursor.seek(1, end));
    const valueEnd = cursor.seek(2, end) ?? cursor.at;
    ((into[name] ??= {}) as Record<string, unknown>)[key] = valueOf(cursor, type, valueEnd);
  } else if (cursor.at < end || type !== "text") {
    into[name] = recall(cursor, field, 0, end);
  }
}
