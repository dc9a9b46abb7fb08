import type { Origin, Progress } from "../../inspect/situation.ts";
import { showBasis } from "../../inspect/views/basis.ts";
import { Page, printable, printableLines } from "../../inspect/views/page.ts";
import { InputError } from "../../model/errors.ts";

/** The version of what `-o json` prints. Fields are only ever added within one. */
const JSON_VERSION = 1;
const WIDEST = 120;
const PROGRESS_GAP_MS = { terminal: 200, log: 10_000 };
const CLEAR_LINE = "\r\u001b[K";

/** Runs a command. Progress goes to standard error: in place on a terminal, and sparingly to a log. */
export async function withProgress<Result>(work: (progress: Progress) => Promise<Result>): Promise<Result> {
  const { stderr } = process;
  const gapMs = stderr.isTTY ? PROGRESS_GAP_MS.terminal : PROGRESS_GAP_MS.log;
  let dueMs = performance.now() + gapMs;
  let shown = false;
  const progress: Progress = (describe) => {
    if (performance.now() < dueMs) return;
    dueMs = performance.now() + gapMs;
    const text = printable(describe());
    stderr.write(stderr.isTTY ? CLEAR_LINE + text.slice(0, (stderr.columns || WIDEST) - 1) : `${text}\n`);
    shown = true;
  };
  try {
    return await work(progress);
  } catch (error) {
    throw error instanceof InputError ? new InputError(printableLines(error.message)) : error;
  } finally {
    if (shown && stderr.isTTY) stderr.write(CLEAR_LINE);
  }
}

export interface Answer {
  readonly value: object;
  readonly show: (page: Page) => void;
  readonly origin: Origin | undefined;
}

export function print(output: "text" | "json", { value, show, origin }: Answer): void {
  const { stdout, env } = process;
  if (output === "json") {
    stdout.write(`${printableLines(JSON.stringify({ version: JSON_VERSION, ...value, basis: origin }, null, 2))}\n`);
    return;
  }
  const page = new Page({
    colour: Boolean(stdout.isTTY) && !env.NO_COLOR && env.TERM !== "dumb",
    width: stdout.isTTY ? Math.min(stdout.columns || WIDEST, WIDEST) : Infinity,
  });
  show(page);
  if (origin) showBasis(page, origin);
  stdout.write(page.text);
}
