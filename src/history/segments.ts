/** The files of a history. Each is named for its start and for the process that wrote it. */
import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { constants, createGunzip } from "node:zlib";

export interface Segment {
  readonly path: string;
  readonly startMs: number;
  /** Tells apart the processes that wrote to one directory. */
  readonly writer: string;
  readonly bytes: number;
}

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

/** Whole lines, in batches. A file that is still being written, or whose writer was killed, simply ends. */
export async function* linesOf({ path }: Segment): AsyncGenerator<string[]> {
  const text = pipeline(createReadStream(path), createGunzip({ finishFlush: constants.Z_SYNC_FLUSH }), () => {});
  let rest = "";
  for await (const chunk of text.setEncoding("utf8") as AsyncIterable<string>) {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield lines;
  }
}
