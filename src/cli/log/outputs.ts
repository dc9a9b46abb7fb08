/** Where lines go, by klog's rules. */

import { tmpdir } from "node:os";
import { join } from "node:path";
import { MIB } from "../../model/quantity.ts";
import { SEVERITIES } from "../flags/formats.ts";
import type { Flags } from "../flags/parse.ts";
import { LogFile } from "./file.ts";
import { SEVERITY_OF } from "./line.ts";

export interface Sink {
  write(text: string): unknown;
}

export interface Streams {
  readonly stdout: Sink;
  readonly stderr: Sink;
}

export interface Output {
  readonly takes: (severity: number) => boolean;
  readonly sink: Sink & { flush?(): void };
}

/** Gathers lines until they reach a size or an age. */
class Gatherer {
  readonly #sink: Sink;
  readonly #limitBytes: number;
  readonly #waitMs: number;
  #text = "";
  #bytes = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(sink: Sink, limitBytes: number, waitMs: number) {
    this.#sink = sink;
    this.#limitBytes = limitBytes;
    this.#waitMs = waitMs;
  }

  write(text: string): void {
    this.#text += text;
    this.#bytes += Buffer.byteLength(text);
    if (this.#bytes >= this.#limitBytes) this.flush();
    else this.#timer ??= setTimeout(() => this.flush(), this.#waitMs).unref();
  }

  flush(): void {
    clearTimeout(this.#timer);
    if (this.#text) this.#sink.write(this.#text);
    [this.#text, this.#bytes, this.#timer] = ["", 0, undefined];
  }
}

function lowestOnConsole(flags: Flags): number {
  if (flags.logtostderr) return flags["legacy-stderr-threshold-behavior"] ? 0 : flags.stderrthreshold;
  // The default threshold would copy every line of a file to the console, and leave --alsologtostderr no meaning.
  const threshold = flags.given.has("stderrthreshold") ? flags.stderrthreshold : SEVERITY_OF.error;
  return flags.alsologtostderr ? Math.min(threshold, flags.alsologtostderrthreshold) : threshold;
}

function consoleOutputs(flags: Flags, { stdout, stderr }: Streams): Output[] {
  const lowest = lowestOnConsole(flags);
  const format = flags["logging-format"];
  if (!flags[`log-${format}-split-stream`]) return [{ takes: (severity) => severity >= lowest, sink: stderr }];
  const gatherer = new Gatherer(stdout, flags[`log-${format}-info-buffer-size`], flags["log-flush-frequency"]);
  return [
    { takes: (severity) => severity >= lowest && severity < SEVERITY_OF.error, sink: gatherer },
    { takes: (severity) => severity >= Math.max(lowest, SEVERITY_OF.error), sink: stderr },
  ];
}

function fileOutputs(flags: Flags, { stderr }: Streams, banner: () => string): Output[] {
  if (flags.logtostderr) return [];
  const open = (flag: string, path: string): LogFile =>
    new LogFile({
      flag,
      path,
      limitBytes: flags["log-file-max-size"] * MIB || Infinity,
      banner: flags["skip-log-headers"] ? () => "" : banner,
      fallback: (text) => stderr.write(text),
    });
  if (flags["log-file"]) return [{ takes: () => true, sink: open("--log-file", flags["log-file"]) }];
  return SEVERITIES.slice(0, SEVERITY_OF.error + 1).map((name, own) => ({
    takes: (severity) => (flags["one-output"] ? severity === own : severity >= own),
    sink: open("--log-dir", join(flags["log-dir"] || tmpdir(), `bellows.${name}`)),
  }));
}

export const openOutputs = (flags: Flags, streams: Streams, banner: () => string): Output[] => [
  ...consoleOutputs(flags, streams),
  ...fileOutputs(flags, streams, banner),
];
