import type { LogFields } from "../../ports/log.ts";

export type Level = "debug" | "info" | "warn" | "error";

/** Indexes into `SEVERITIES`. As in klog, a debug line is an INFO line of high verbosity. */
export const SEVERITY_OF: Record<Level, number> = { debug: 0, info: 0, warn: 1, error: 2 };

export interface Line {
  readonly timeMs: number;
  readonly level: Level;
  readonly message: string;
  readonly fields?: LogFields | undefined;
  /** `folder/file:line`. */
  readonly caller?: string | undefined;
  readonly stack?: string | undefined;
}

// Messages quote clouds and users, whose text must neither forge a line nor steer a terminal.
const printable = (text: string): string => text.replace(/(?!\n)\p{Cc}/gu, " ").replaceAll("\n", "\n    ");

/** The fields only repeat the message, so text leaves them out. */
export function textLine({ timeMs, level, message, caller, stack }: Line, withHeader: boolean): string {
  const header = `${new Date(timeMs).toISOString()} ${level.toUpperCase().padEnd(5)} ${caller ? `${caller} ` : ""}`;
  return `${withHeader ? header : ""}${printable(stack ? `${message}\n${stack}` : message)}\n`;
}

/** `ts` and `msg` are the keys of Kubernetes' own JSON logs. */
export function jsonLine({ timeMs, level, message, fields, caller, stack }: Line): string {
  const own = { ts: timeMs, level, msg: message, caller, stack };
  return `${JSON.stringify({ ...own, ...fields, ...own })}\n`;
}
