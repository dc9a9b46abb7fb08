import { LineCounter, parseDocument } from "yaml";
import { messageOf } from "../../model/errors.ts";
import { isRecord } from "../../model/json.ts";
import { checkLength, type Parsed, type Splitter, SyntaxFault } from "./values.ts";

/** A list up to this long is parsed whole, so one that a person wrote may use anchors across its items. */
const BATCH_LENGTH = 256 * 1024;
const DOCUMENT_MARK = /^(?:---|\.\.\.)(?=\s|$)/;
const ITEMS_KEY = /^items:\s*(#.*)?$/;
const ITEM_MARK = /^ *-(?=\s|$)/;
const TOP_KEY = /^(\w+):/;
const LIST_KIND = /^kind:\s*["']?(\w+)List/;

interface Line {
  readonly text: string;
  readonly number: number;
}

function parse(lines: readonly Line[]): unknown {
  const lineCounter = new LineCounter();
  const source = lines.map(({ text }) => text).join("\n");
  // As in kubectl, the last of two equal keys counts. Looking for them would also take quadratic time.
  const document = parseDocument(source, { lineCounter, prettyErrors: false, merge: true, uniqueKeys: false });
  const [error] = document.errors;
  const line = lines[error ? lineCounter.linePos(error.pos[0]).line - 1 : 0]?.number ?? 1;
  if (error) throw new SyntaxFault(line, `this is not valid YAML (${error.code.toLowerCase().replaceAll("_", " ")})`);
  try {
    // The copy lets go of the source, of which every string would otherwise be a slice.
    return JSON.parse(JSON.stringify(document.toJS()));
  } catch (error) {
    throw new SyntaxFault(line, `this YAML cannot be used: ${messageOf(error).split("\n")[0]}`);
  }
}

const lacksKind = (item: unknown): boolean => isRecord(item) && item.kind === undefined;

/** Reads YAML documents. The items of a long list, laid out as kubectl does, are parsed in batches. */
export class YamlSplitter implements Splitter {
  #unfinished = "";
  #lineCount = 0;
  #lines: Line[] = [];
  #length = 0;
  /** While in the list: the index of the first line of its items, and what an item starts with. */
  #items: { readonly from: number; mark?: string | undefined } | undefined;
  #impliedKind: string | undefined;
  /** The keys at the top level of the document so far. */
  readonly #keys = new Set<string>();
  /** Batches of a typed list that wait for its kind, which kubectl prints after the items. */
  readonly #untyped: Parsed[] = [];

  *push(text: string): Generator<Parsed> {
    const lines = (this.#unfinished + text).split("\n");
    this.#unfinished = lines.pop() ?? "";
    checkLength(this.#unfinished.length, this.#lineCount + 1);
    for (const line of lines) yield* this.#take(line);
  }

  *end(): Generator<Parsed> {
    yield* this.#take(this.#unfinished);
    yield* this.#endDocument();
  }

  *#take(line: string): Generator<Parsed> {
    let text = line;
    if (DOCUMENT_MARK.test(text)) {
      yield* this.#endDocument();
      text = text.slice("---".length);
    }
    const key = TOP_KEY.exec(text)?.[1];
    if (key) {
      // Lists that `>>` appended have no mark between them, and the later must not replace the earlier.
      if (this.#keys.has("items") && this.#keys.has(key)) yield* this.#endDocument();
      this.#keys.add(key);
    }
    const items = this.#items;
    const mark = items && ITEM_MARK.exec(text)?.[0];
    if (items && mark) {
      items.mark ??= mark;
      if (mark === items.mark && this.#length > BATCH_LENGTH) yield* this.#endBatch(items.from);
    } else if (/^[^\s#]/.test(text)) {
      this.#items = ITEMS_KEY.test(text) ? { from: this.#lines.length + 1 } : undefined;
      this.#impliedKind ??= LIST_KIND.exec(text)?.[1];
    }
    this.#lineCount++;
    if (this.#lines.length === 0 && /^(\s*$|%)/.test(text)) return;
    this.#lines.push({ text, number: this.#lineCount });
    this.#length += text.length + 1;
    checkLength(this.#length, this.#lineCount);
  }

  *#endBatch(from: number): Generator<Parsed> {
    for (const batch of this.#parseFrom(from)) {
      if (!this.#keys.has("kind") && Array.isArray(batch.value) && batch.value.some(lacksKind))
        this.#untyped.push(batch);
      else yield batch;
    }
  }

  *#endDocument(): Generator<Parsed> {
    // YAML has no closing bracket, but kubectl sorts a list's keys, so a whole one has its kind after its items.
    if (this.#keys.has("apiVersion") && this.#keys.has("items") && !this.#keys.has("kind")) {
      throw new SyntaxFault(this.#lineCount, "the list ends before its `kind`; it was cut short");
    }
    for (const batch of this.#untyped.splice(0)) yield { ...batch, impliedKind: this.#impliedKind };
    yield* this.#parseFrom(0);
    this.#keys.clear();
    this.#items = undefined;
    this.#impliedKind = undefined;
  }

  *#parseFrom(index: number): Generator<Parsed> {
    const lines = this.#lines.splice(index);
    this.#length = 0;
    if (lines[0]) yield { value: parse(lines), line: lines[0].number, impliedKind: this.#impliedKind };
  }
}
