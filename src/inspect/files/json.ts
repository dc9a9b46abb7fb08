import { checkLength, type Parsed, type Splitter, SyntaxFault } from "./values.ts";

const [NEWLINE, SPACE, QUOTE, COMMA, BACKSLASH] = [0x0a, 0x20, 0x22, 0x2c, 0x5c];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const BYTE_ORDER_MARK = 0xfeff;
const ITEMS_KEY = /"items"\s*:\s*$/;
const LIST_KIND = /"kind"\s*:\s*"(\w+)List"/;

function parse(text: string, line: number): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = Number(/position (\d+)/.exec(String(error))?.[1] ?? 0);
    throw new SyntaxFault(line + text.slice(0, position).split("\n").length - 1, "this is not valid JSON");
  }
}

/** Reads any number of JSON objects and arrays in a row. The items of an array or of a list come one by one. */
export class JsonSplitter implements Splitter {
  /** The document so far, without its items. */
  #envelope = { text: "", line: 1 };
  #item = { text: "", line: 1 };
  /** The depth between the items, while in a list. */
  #listDepth: number | undefined;
  #impliedKind: string | undefined;
  #depth = 0;
  #line = 1;
  #inString = false;
  #escaped = false;

  *push(text: string): Generator<Parsed> {
    let start = 0;
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === NEWLINE) this.#line++;
      if (this.#inString) {
        if (code === NEWLINE) throw new SyntaxFault(this.#line - 1, "a string is not closed");
        this.#inString = this.#escaped || code !== QUOTE;
        this.#escaped = !this.#escaped && code === BACKSLASH;
      } else if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
        start = this.#open(text, start, at);
      } else if (this.#depth > 0 && (code === CLOSE_OBJECT || code === CLOSE_ARRAY)) {
        if (this.#depth-- === this.#listDepth) [this.#listDepth, start] = [undefined, at];
        const part = this.#depth === this.#listDepth ? this.#item : this.#depth === 0 ? this.#envelope : undefined;
        if (!part) continue;
        const value = parse(part.text + text.slice(start, at + 1), part.line);
        yield { value, line: part.line, impliedKind: part === this.#item ? this.#impliedKind : undefined };
      } else if (this.#isBetween) {
        const blank = code <= SPACE || code === BYTE_ORDER_MARK || (code === COMMA && this.#depth > 0);
        if (!blank) throw new SyntaxFault(this.#line, "a JSON object should start here");
      } else if (code === QUOTE) {
        this.#inString = true;
      }
    }
    if (this.#isBetween) return;
    const part = this.#listDepth === undefined ? this.#envelope : this.#item;
    part.text += text.slice(start);
    checkLength(part.text.length, part.line);
  }

  end(): Parsed[] {
    if (this.#depth > 0) throw new SyntaxFault(this.#line, "the file ends in the middle of the JSON; it was cut short");
    return [];
  }

  get #isBetween(): boolean {
    return this.#depth === (this.#listDepth ?? 0);
  }

  /** Returns where the text that has yet to be kept starts. */
  #open(text: string, start: number, at: number): number {
    const between = this.#isBetween;
    if (this.#depth === 0) this.#envelope = { text: "", line: this.#line };
    else if (between) this.#item = { text: "", line: this.#line };
    const from = between ? at : start;
    this.#depth++;
    if (text.charCodeAt(at) !== OPEN_ARRAY || this.#depth > 2 || this.#listDepth !== undefined) return from;

    const head = this.#envelope.text + text.slice(from, at);
    if (this.#depth === 2 && !ITEMS_KEY.test(head.slice(-100))) return from;
    this.#envelope.text = `${head}[`;
    this.#listDepth = this.#depth;
    this.#impliedKind = LIST_KIND.exec(head)?.[1];
    return at;
  }
}
