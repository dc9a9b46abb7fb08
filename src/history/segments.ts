/** The files of a history. Each is named for its start and for the process that wrote it. */
import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { pipeline, type Readable } from "node:stream";
import { constants, createGunzip } from "node:zlib";
import { WHOLE_MARK } from "./format.ts";

export interface Segment {
  readonly path: string;
  readonly startMs: number;
  /** Tells apart the processes that wrote to one directory. */
  readonly writer: string;
  readonly bytes: number;
}

/** Damage to a file also costs the chunks just before it, so lines are read in small ones. */
const CHUNK_BYTES = { lines: 16 * 1024, search: 256 * 1024 };
const NAME = /^bellows-(\d{4}-\d\d-\d\dT\d\d)(\d\d)(\d\d\.\d{3}Z)-([0-9a-z]+)-\d+\.jsonl\.gz$/;

export const segmentName = (startMs: number, writer: string, number: number): string =>
  `bellows-${new Date(startMs).toISOString().replaceAll(":", "")}-${writer}-${number}.jsonl.gz`;

/** Oldest first. Other files in the directory are not Bellows's, and are neither read nor deleted. */
export async function listSegments(directory: string): Promise<Segment[]> {
  const segments: Segment[] = [];
  for (const name of (await readdir(directory)).sort()) {
    const [, hour, minute, second, writer = ""] = NAME.exec(name) ?? [];
    const [path, startMs] = [join(directory, name), Date.parse(`${hour}:${minute}:${second}`)];
    // A writer may drop it at any moment.
    const found = Number.isNaN(startMs) ? undefined : await stat(path).catch(() => undefined);
    if (found?.isFile()) segments.push({ path, startMs, writer, bytes: found.size });
  }
  return segments;
}

/** A file that is still being written, or whose writer was killed, simply ends. */
const contentOf = ({ path }: Segment, chunkSize: number): Readable =>
  pipeline(createReadStream(path), createGunzip({ finishFlush: constants.Z_SYNC_FLUSH, chunkSize }), () => {});

/** Whole lines, in batches. */
export async function* linesOf(segment: Segment): AsyncGenerator<string[]> {
  let rest = "";
  for await (const chunk of contentOf(segment, CHUNK_BYTES.lines).setEncoding("utf8") as AsyncIterable<string>) {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield lines;
  }
}

/** Searches the bytes, which is many times faster than reading lines. Undefined when the segment has no whole state. */
async function mentions(segment: Segment, text: string): Promise<boolean | undefined> {
  const overlap = Buffer.byteLength(text) + WHOLE_MARK.length;
  let [bytes, isWhole]: [Buffer, boolean] = [Buffer.alloc(0), false];
  try {
    for await (const chunk of contentOf(segment, CHUNK_BYTES.search) as AsyncIterable<Buffer>) {
      bytes = Buffer.concat([bytes.subarray(-overlap), chunk]);
      if (bytes.includes(text)) return true;
      isWhole ||= bytes.includes(WHOLE_MARK);
    }
  } catch {
    // A reader tells of the damage, if it comes to this segment.
  }
  return isWhole ? false : undefined;
}

/** The latest row of segments that hold the text, with one more at each end. The last whole one if none does. */
export async function segmentsAround(segments: readonly Segment[], text: string): Promise<Segment[]> {
  const found: number[] = [];
  let lastWhole: number | undefined;
  for (const [index, segment] of [...segments.entries()].reverse()) {
    const holds = await mentions(segment, text);
    if (holds === false) lastWhole ??= index;
    if (holds) found.push(index);
    else if (holds === false && found.length > 0) break;
  }
  if (found.length === 0) return segments.slice(lastWhole ?? -1);
  return segments.slice(Math.max(0, Math.min(...found) - 1), Math.max(...found) + 2);
}
