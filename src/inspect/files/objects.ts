/** Streams the objects of a JSON or YAML file, however it was saved. */
import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { RESOURCES } from "../../kube/project/resources.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import { isRecord } from "../../model/json.ts";
import { GIB, MIB } from "../../model/quantity.ts";
import { textDecoderStream, withUnixLineEnds } from "../../model/text.ts";
import type { Progress } from "../situation.ts";
import { JsonSplitter } from "./json.ts";
import { withoutLogs } from "./logs.ts";
import { type Parsed, type Splitter, SyntaxFault } from "./values.ts";

export const LARGEST_FILE_BYTES = 8 * GIB;
const STANDARD_INPUT = "-";

/** By their lower case: `kind: deployment` must not pass for a kind that is of no concern. */
const KINDS = new Map(
  [...Object.values(RESOURCES).map(({ kind }) => kind), "Deployment", "CronJob"].map((kind) => [
    kind.toLowerCase(),
    kind,
  ]),
);

export type FileObject = Record<string, unknown>;

/** The path itself, or the JSON and YAML files in and below a folder. */
async function filesAt(path: string): Promise<string[]> {
  if (path === STANDARD_INPUT || !(await stat(path)).isDirectory()) return [path];
  const entries = await readdir(path, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => !entry.isDirectory() && /\.(json|ya?ml)$/i.test(entry.name));
  if (files.length === 0) throw new Error("there is no .json, .yaml or .yml file in it");
  return files.map((file) => join(file.parentPath, file.name)).sort();
}

async function* bytesOf(path: string, progress: Progress): AsyncGenerator<Buffer> {
  const size = path === STANDARD_INPUT ? 0 : (await stat(path)).size;
  const chunks: AsyncIterable<Buffer> = path === STANDARD_INPUT ? process.stdin : createReadStream(path);
  const refuseOver = (bytes: number): void => {
    if (bytes > LARGEST_FILE_BYTES) throw new Error(`it is over the limit of ${LARGEST_FILE_BYTES / GIB} GiB`);
  };
  refuseOver(size);
  let bytesRead = 0;
  for await (const chunk of chunks) {
    bytesRead += chunk.length;
    refuseOver(bytesRead);
    progress(() => `Reading ${path}: ${Math.round(bytesRead / MIB)}${size ? ` of ${Math.ceil(size / MIB)}` : ""} MiB`);
    yield chunk;
  }
}

async function* textOf(bytes: AsyncIterable<Buffer>): AsyncGenerator<string> {
  // A failure to read destroys the decoder, and so is thrown by the loop.
  const chunks: AsyncIterable<string> = pipeline(bytes, textDecoderStream(), () => {});
  let held = "";
  for await (const chunk of chunks) {
    const text = held + chunk;
    // The two halves of a CRLF may lie in different chunks. Half a character at the very end, as `echo >>` adds to
    // UTF-16, is left out.
    held = /[\r\ufffd]/.exec(text.slice(-1))?.[0] ?? "";
    yield withUnixLineEnds(text.slice(0, text.length - held.length));
  }
}

async function splitterFor(start: string): Promise<Splitter> {
  return /^\s*[{[]/.test(start) ? new JsonSplitter() : new (await import("./yaml.ts")).YamlSplitter();
}

function* objectsIn({ value, line, impliedKind }: Parsed): Generator<FileObject> {
  if (value === null) return;
  if (Array.isArray(value)) {
    for (const item of value) yield* objectsIn({ value: item, line, impliedKind });
  } else if (!isRecord(value)) {
    throw new SyntaxFault(line, "this is not a Kubernetes object; kubectl writes them with -o json or -o yaml");
  } else if (Array.isArray(value.items) || (typeof value.kind === "string" && value.kind.endsWith("List"))) {
    yield* objectsIn({ value: value.items ?? null, line, impliedKind: /^(\w+)List$/.exec(String(value.kind))?.[1] });
  } else {
    const kind = value.kind ?? impliedKind;
    yield typeof kind === "string" ? { ...value, kind: KINDS.get(kind.trim().toLowerCase()) ?? kind } : value;
  }
}

/** Calls `onObject` for each object, those in lists included. `path` may be a folder. `flag` names it in complaints. */
export async function readObjects(
  flag: string,
  path: string,
  progress: Progress,
  onObject: (object: FileObject) => void,
): Promise<{ podLists: number }> {
  let podLists = 0;
  const take = (values: Iterable<Parsed>): void => {
    for (const parsed of values) {
      if (isRecord(parsed.value) && parsed.value.kind === "PodList") podLists++;
      for (const object of objectsIn(parsed)) onObject(object);
    }
  };
  let file = path;
  try {
    for (file of await filesAt(path)) {
      let splitter: Splitter | undefined;
      for await (const text of withoutLogs(textOf(bytesOf(file, progress)))) {
        if (!splitter && text.trim() === "") continue;
        splitter ??= await splitterFor(text);
        take(splitter.push(text));
      }
      if (!splitter) throw new Error("it is empty");
      take(splitter.end());
    }
    return { podLists };
  } catch (error) {
    throw new InputError(`${flag} ${file}: ${messageOf(error)}`);
  }
}
