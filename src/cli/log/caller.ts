import { basename, dirname, extname } from "node:path";

export interface Caller {
  readonly folder: string;
  readonly file: string;
  /** The file's name without its extension. */
  readonly module: string;
  readonly line: number;
  readonly stack: string;
}

/** Where `callee` was called from. It costs microseconds, so it is asked only when a flag needs it. */
export function callerOf(callee: (...args: never[]) => unknown): Caller {
  const trace = { stack: "" };
  Error.captureStackTrace(trace, callee);
  const frames = trace.stack
    .split("\n")
    .slice(1)
    .map((frame) => frame.trim());
  const [, path = "", line = "0"] = /([^\s(]+):(\d+):\d+\)?$/.exec(frames[0] ?? "") ?? [];
  return {
    folder: basename(dirname(path)),
    file: basename(path),
    module: basename(path, extname(path)),
    line: Number(line),
    stack: frames.join("\n"),
  };
}
