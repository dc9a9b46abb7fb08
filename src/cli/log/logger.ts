import { hostname } from "node:os";
import { compilePattern } from "../../model/pattern.ts";
import type { Log, LogFields } from "../../ports/log.ts";
import type { Flags } from "../flags/parse.ts";
import { type Caller, callerOf } from "./caller.ts";
import { jsonLine, type Level, type Line, SEVERITY_OF, textLine } from "./line.ts";
import { openOutputs, type Streams } from "./outputs.ts";

export interface Logger extends Log {
  /** Writes the lines that have been gathered. */
  flush(): void;
}

// Charts pass -v=4 without being asked, and an idle cluster must still log nothing.
const DEBUG_VERBOSITY = 5;

const WILDCARDS: Record<string, string> = { "*": ".*", "?": "." };

const fitsGlob = (glob: string, name: string): boolean =>
  compilePattern(`^${glob.replace(/[*?\\^$.|+()[\]{}]/g, (symbol) => WILDCARDS[symbol] ?? `\\${symbol}`)}$`)(name);

export function createLogger(flags: Flags, streams: Streams = process): Logger {
  const format = (line: Line): string =>
    flags["logging-format"] === "json" ? jsonLine(line) : textLine(line, !flags["skip-headers"]);
  const banner = (): string =>
    format({ timeMs: Date.now(), level: "info", message: `Log file begun on ${hostname()}.` });
  const outputs = openOutputs(flags, streams, banner);
  const needsCaller = flags["add-dir-header"] || flags.vmodule.length > 0 || flags["log-backtrace-at"] !== "";

  function showsDebug(caller: Caller | undefined): boolean {
    const rule = caller && flags.vmodule.find(({ pattern }) => fitsGlob(pattern, caller.module));
    return Math.max(flags.v, rule?.level ?? 0) >= DEBUG_VERBOSITY;
  }

  const at = (level: Level) =>
    function write(message: string, fields?: LogFields): void {
      const from = needsCaller ? callerOf(write) : undefined;
      if (level === "debug" && !showsDebug(from)) return;
      const place = `${from?.file}:${from?.line}`;
      const caller = flags["add-dir-header"] ? `${from?.folder}/${place}` : undefined;
      const stack = place === flags["log-backtrace-at"] ? from?.stack : undefined;
      const text = format({ timeMs: Date.now(), level, message, fields, caller, stack });
      for (const { takes, sink } of outputs) if (takes(SEVERITY_OF[level])) sink.write(text);
    };

  return {
    debug: at("debug"),
    info: at("info"),
    warn: at("warn"),
    error: at("error"),
    flush: () => outputs.forEach(({ sink }) => sink.flush?.()),
  };
}
