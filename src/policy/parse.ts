import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import type { z } from "zod";
import { InputError, messageOf } from "../model/errors.ts";
import type { Policy } from "../model/policy.ts";
import { policyFile } from "./definition.ts";
import { plainWords } from "./fields.ts";

const MOST_FAULTS_SHOWN = 5;

export const parsePolicy = (text: string, path: string): Policy => parseYaml(policyFile, text, path, "the policy");

/** Throws an InputError with one `path:line: cause` for each fault. `whole` is what errors call the whole document. */
export function parseYaml<Value>(schema: z.ZodType<Value>, text: string, path: string, whole: string): Value {
  const lineCounter = new LineCounter();
  const refusal = (faults: readonly { offset: number; cause: string }[]): InputError => {
    const first = faults.toSorted((a, b) => a.offset - b.offset).slice(0, MOST_FAULTS_SHOWN);
    const lines = first.map(({ offset, cause }) => `${path}:${lineCounter.linePos(offset).line || 1}: ${cause}`);
    return new InputError(lines.join("\n"));
  };

  // The library's own check for repeated keys is quadratic, and a reload must not stall the controller.
  const options = { lineCounter, merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "error" } as const;
  const document = parseDocument(text, options);
  const [syntax] = document.errors;
  if (syntax) {
    const cause = syntax.code === "MULTIPLE_DOCS" ? "a second YAML document starts here" : syntax.message;
    throw refusal([{ offset: syntax.pos[0], cause }]);
  }

  const repeat = repeatedKeyOffset(document);
  if (repeat !== undefined) throw refusal([{ offset: repeat, cause: "this key is already set above" }]);

  let content: unknown;
  try {
    content = document.toJS() ?? {};
  } catch (error) {
    // Only aliases fail here: one has no anchor, or they expand without bound.
    throw refusal([{ offset: brokenAliasOffset(document), cause: messageOf(error) }]);
  }

  const result = schema.safeParse(content, { error: plainWords });
  if (result.success) return result.data;
  throw refusal(
    result.error.issues.map((issue) => {
      const keys = issue.code === "unrecognized_keys" ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
      return { offset: offsetOf(document, keys), cause: `${nameOf(keys) || whole} ${issue.message}` };
    }),
  );
}

/** Where the deepest of the keys that the document has is written. */
function offsetOf(document: Document, keys: readonly PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const key of keys) {
    const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.source === key) : undefined;
    node = isSeq(node) ? node.items[Number(key)] : pair?.value;
    const mark = pair?.key ?? node;
    if (!isNode(mark)) break;
    offset = mark.range?.[0] ?? offset;
  }
  return offset;
}

function repeatedKeyOffset(document: Document): number | undefined {
  let offset: number | undefined;
  visit(document, {
    Map(_, { items }) {
      const seen = new Set<unknown>();
      for (const key of items.map((pair) => pair.key).filter(isScalar)) {
        if (seen.has(key.value)) offset ??= key.range?.[0];
        seen.add(key.value);
      }
    },
  });
  return offset;
}

function brokenAliasOffset(document: Document): number {
  const anchors = new Set<string | undefined>();
  let offset = 0;
  visit(document, {
    Value: (_, node) => void anchors.add(node.anchor),
    Alias(_, alias) {
      offset = alias.range?.[0] ?? offset;
      return anchors.has(alias.source) ? undefined : visit.BREAK;
    },
  });
  return offset;
}

function nameOf(keys: readonly PropertyKey[]): string {
  const name = keys.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("");
  return name.slice(1);
}
