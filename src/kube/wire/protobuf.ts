/** How the API frames protobuf. An object is a magic number and an envelope whose field 2 holds the message. */
import type { ApiObject, ListMeta, ListReader, WatchEvent, WireFormat } from "./format.ts";
import { Cursor, decode, type Schema } from "./message.ts";
import { LIST_METADATA, STATUS } from "./schemas.ts";

const MAGIC = Buffer.from("k8s\0");
const [METADATA_TAG, CONTENT_TAG] = [0x0a, 0x12];
const FRAME_HEADER_BYTES = 4;
const EMPTY: Buffer = Buffer.alloc(0);

export const isProtobuf = (bytes: Buffer, at = 0): boolean => MAGIC.equals(bytes.subarray(at, at + MAGIC.length));

/** Decodes the enveloped object that lies between the cursor and `end`. */
export function unwrap(cursor: Cursor, schema: Schema, end: number): object {
  if (!isProtobuf(cursor.bytes, cursor.at)) throw new Error("the answer is not Kubernetes protobuf");
  cursor.at += MAGIC.length;
  return decode(cursor, schema, cursor.seek(2, end) ?? cursor.at);
}

/** Collects chunks until a record is whole, and copies them once however many there are. */
class Backlog {
  #chunks: Buffer[] = [];
  #bytes = 0;
  #wantedBytes = 0;

  get isEmpty(): boolean {
    return this.#bytes === 0;
  }

  /** All that waits with this chunk, or nothing while that is less than was wanted. */
  add(chunk: Buffer): Buffer {
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    if (this.#bytes < this.#wantedBytes) return EMPTY;
    const bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    [this.#chunks, this.#bytes, this.#wantedBytes] = [[], 0, 0];
    return bytes;
  }

  /** Takes back an unfinished record. */
  keep(rest: Buffer, wantedBytes: number): void {
    if (rest.length > 0) [this.#chunks, this.#bytes, this.#wantedBytes] = [[rest], rest.length, wantedBytes];
  }
}

/** Whether a one-byte tag and the length after it have arrived. */
function hasHeader(bytes: Buffer, at: number): boolean {
  for (let index = at + 1; index < bytes.length; index++) if ((bytes[index] ?? 0) < 0x80) return true;
  return false;
}

/** Every field of the envelope and of the list is length-delimited, so both read as a run of records. */
class ProtobufListReader implements ListReader {
  readonly #schema: Schema;
  readonly #onItem: (object: ApiObject) => void;
  readonly #backlog = new Backlog();
  #sawMagic = false;
  /** Bytes of the list yet to come, once the envelope has stated its length. */
  #listBytes: number | undefined;
  #metadata: ListMeta = {};

  constructor(schema: Schema, onItem: (object: ApiObject) => void) {
    this.#schema = schema;
    this.#onItem = onItem;
  }

  push(chunk: Buffer): void {
    const bytes = this.#backlog.add(chunk);
    const cursor = new Cursor(bytes);
    if (!this.#sawMagic) {
      if (bytes.length < MAGIC.length) return this.#backlog.keep(bytes, MAGIC.length);
      if (!isProtobuf(bytes)) throw new Error("the answer is not Kubernetes protobuf");
      this.#sawMagic = true;
      cursor.at = MAGIC.length;
    }
    while (hasHeader(bytes, cursor.at)) {
      const start = cursor.at;
      const [tag, length] = [cursor.varint(), cursor.varint()];
      if (length < 0) throw new Error("the protobuf answer is damaged");
      if (this.#listBytes === undefined && tag === CONTENT_TAG) {
        this.#listBytes = length;
        continue;
      }
      const end = cursor.at + length;
      if (end > bytes.length) return this.#backlog.keep(bytes.subarray(start), end - start);
      if (this.#listBytes) {
        if (tag === CONTENT_TAG) this.#onItem(decode(cursor, this.#schema, end));
        else if (tag === METADATA_TAG) this.#metadata = decode(cursor, LIST_METADATA, end);
        this.#listBytes -= end - start;
      }
      cursor.at = end;
    }
    this.#backlog.keep(bytes.subarray(cursor.at), 0);
  }

  end(): ListMeta {
    if (this.#listBytes !== 0 || !this.#backlog.isEmpty) throw new Error("the list was cut short");
    return this.#metadata;
  }
}

function watchEvent(cursor: Cursor, schema: Schema, end: number): WatchEvent {
  const type = cursor.text(cursor.seek(1, end));
  const objectEnd = cursor.seek(1, cursor.seek(2, end) ?? end) ?? end;
  return { type, object: unwrap(cursor, type === "ERROR" ? STATUS : schema, objectEnd) } as WatchEvent;
}

export const protobuf = (schema: Schema): WireFormat => ({
  mediaType: "application/vnd.kubernetes.protobuf",
  listReader: (onItem) => new ProtobufListReader(schema, onItem),
  watchReader(onEvent) {
    const backlog = new Backlog();
    return (chunk) => {
      const bytes = backlog.add(chunk);
      let start = 0;
      while (start + FRAME_HEADER_BYTES <= bytes.length) {
        const end = start + FRAME_HEADER_BYTES + bytes.readUInt32BE(start);
        if (end > bytes.length) return backlog.keep(bytes.subarray(start), end - start);
        onEvent(watchEvent(new Cursor(bytes, start + FRAME_HEADER_BYTES), schema, end));
        start = end;
      }
      backlog.keep(bytes.subarray(start), FRAME_HEADER_BYTES);
    };
  },
});
