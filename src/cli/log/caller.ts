import { readFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { basename, dirname, extname } from "node:path";

export interface Caller {
  readonly folder: string;
  readonly file: string;
  /** The file's name without its extension. */
  readonly module: string;
  readonly line: number;
  readonly stack: string;
}

const PLACE = /([^\s(]+):(\d+):(\d+)(?=\)?$)/;
const sourceMaps = new Map<string, SourceMap>();

// Node's own --enable-source-maps would hold the maps of the clouds' SDKs in memory too.
function sourceMapOf(chunkUrl: string): SourceMap {
  const map = sourceMaps.get(chunkUrl) ?? new SourceMap(JSON.parse(readFileSync(new URL(`${chunkUrl}.map`), "utf8")));
  sourceMaps.set(chunkUrl, map);
  return map;
}

/** Turns a stack frame's place in the bundle into its place in the source. */
function inSource(frame: string): string {
  return frame.replace(PLACE, (place, url: string, line: string, column: string) => {
    if (!/^file:.*\.js$/.test(url)) return place;
    try {
      const origin = sourceMapOf(url).findOrigin(Number(line), Number(column));
      return "fileName" in origin ? `${origin.fileName}:${origin.lineNumber}:${origin.columnNumber}` : place;
    } catch {
      // A line must be logged even where the maps were left out of an image.
      return place;
    }
  });
}

/** Where `callee` was called from. It costs microseconds, so it is asked only when a flag needs it. */
export function callerOf(callee: (...args: never[]) => unknown): Caller {
  const trace = { stack: "" };
  Error.captureStackTrace(trace, callee);
  const frames = trace.stack
    .split("\n")
    .slice(1)
    .map((frame) => frame.trim());
  const [, path = "", line = "0"] = PLACE.exec(inSource(frames[0] ?? "")) ?? [];
  return {
    folder: basename(dirname(path)),
    file: basename(path),
    module: basename(path, extname(path)),
    line: Number(line),
    get stack() {
      return frames.map(inSource).join("\n");
    },
  };
}
