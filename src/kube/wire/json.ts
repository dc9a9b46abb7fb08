import type { ApiObject, ListMeta, ListReader, WatchEvent, WireFormat } from "./format.ts";

const [NEWLINE, QUOTE, BACKSLASH] = [0x0a, 0x22, 0x5c];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

/** Empties `earlier`, and parses it with `last`. */
function parseParts(earlier: Buffer[], last: Buffer): unknown {
  const text = (earlier.length === 0 ? last : Buffer.concat([...earlier.splice(0), last])).toString();
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message quotes the text, which may hold a container's environment.
    throw new Error("the answer is not complete JSON");
  }
}

/** Cuts the items out of a list by counting brackets, so that only one is held at a time. */
class JsonListReader implements ListReader {
  readonly #onItem: (object: ApiObject) => void;
  /** The list without its items. */
  readonly #envelope: Buffer[] = [];
  readonly #item: Buffer[] = [];
  #depth = 0;
  #inItems = false;
  #inString = false;
  #escaped = false;

  constructor(onItem: (object: ApiObject) => void) {
    this.#onItem = onItem;
  }

  push(chunk: Buffer): void {
    let start = 0;
    for (let at = this.#inString ? this.#skipString(chunk, 0) + 1 : 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (byte === QUOTE) {
        at = this.#skipString(chunk, at + 1);
      } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        this.#depth++;
        if (this.#depth === 2 && byte === OPEN_ARRAY) {
          this.#inItems = true;
          this.#envelope.push(chunk.subarray(start, at + 1));
        } else if (this.#depth === 3 && this.#inItems) start = at;
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
        this.#depth--;
        if (this.#depth === 2 && this.#inItems) {
          this.#onItem(parseParts(this.#item, chunk.subarray(start, at + 1)) as ApiObject);
        } else if (this.#depth === 1 && this.#inItems) {
          this.#inItems = false;
          start = at;
        }
      }
    }
    if (!this.#inItems) this.#envelope.push(chunk.subarray(start));
    else if (this.#depth > 2) this.#item.push(chunk.subarray(start));
  }

  end(): ListMeta {
    const list = parseParts(this.#envelope, Buffer.alloc(0)) as { items?: unknown; metadata?: ListMeta } | null;
    // Taking another kind of answer for an empty list would delete all that is known.
    if (list?.items === undefined) throw new Error("the answer is not a list");
    return list.metadata ?? {};
  }

  /** The position of the closing quote, or the chunk's end when the string goes on in the next. */
  #skipString(chunk: Buffer, from: number): number {
    let at = this.#escaped ? from + 1 : from;
    while (at < chunk.length && chunk[at] !== QUOTE) at += chunk[at] === BACKSLASH ? 2 : 1;
    this.#inString = at >= chunk.length;
    this.#escaped = at > chunk.length;
    return at;
  }
}

export const json: WireFormat = {
  mediaType: "application/json",
  listReader: (onItem) => new JsonListReader(onItem),
  watchReader(onEvent) {
    const line: Buffer[] = [];
    return (chunk) => {
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
        if (end > start || line.length > 0) onEvent(parseParts(line, chunk.subarray(start, end)) as WatchEvent);
        start = end + 1;
      }
      if (start < chunk.length) line.push(chunk.subarray(start));
    };
  },
};
