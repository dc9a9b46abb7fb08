import { formatDuration, MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import type { LaunchFailure } from "../../model/group.ts";
import { GIB } from "../../model/quantity.ts";
import type { LimitName } from "../../model/reasons.ts";

/** Both parts are clauses without a capital or a full stop, so that callers can build on them. */
export interface Explanation {
  readonly cause: string;
  /** What the user can do. Absent when nothing is wrong. */
  readonly cure?: string | undefined;
}

/** Cause and cure as one line. */
export const sentence = ({ cause, cure }: Explanation): string =>
  cure ? `${cause}. To change that, ${cure}.` : `${cause}.`;

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** "a", "a and b", or "a, b and 10 more". `total` is for callers that pass only the first names. */
export function someOf(names: readonly string[], total = names.length): string {
  const parts = total > 3 ? [...names.slice(0, 2), `${total - 2} more`] : names;
  return parts.length > 1 ? `${parts.slice(0, -1).join(", ")} and ${parts.at(-1)}` : parts.join("");
}

/** To the second, and past ten minutes to the minute. */
export function span(spanMs: number): string {
  const stepMs = spanMs > 10 * MINUTE_MS ? MINUTE_MS : SECOND_MS;
  return formatDuration(Math.max(0, Math.round(spanMs / stepMs) * stepMs));
}

export const percent = (share: number): string => `${Number((share * 100).toFixed(1))}%`;

/** Cents, and below a dollar one digit more: small nodes differ by less than a cent. */
export const dollars = (amount: number): string =>
  `$${amount < 1 ? amount.toFixed(3).replace(/0$/, "") : amount.toFixed(2)}`;

export const ESTIMATES =
  "Estimates go by cores, memory and GPUs at on-demand rates, halved for spot; --policy-file takes your own prices.";

export const failureText = ({ code, message }: LaunchFailure): string =>
  message.includes(code) ? message : `${code}: ${message}`;

export const LIMIT_FLAGS: Record<LimitName, string> = {
  nodes: "--max-nodes-total",
  cores: "--cores-total",
  memory: "--memory-total",
  gpus: "--gpu-total",
};

/** A bound in the unit of its flag. Memory comes in bytes. */
export function limitText(limit: LimitName, bound: number): string {
  if (limit === "memory") return `${Number((bound / GIB).toFixed(1))}Gi memory`;
  return counted(bound, { nodes: "node", cores: "core", gpus: "GPU" }[limit]);
}

/** Cuts text to a size in UTF-8 bytes, the mark included, and never inside a character. */
export function truncate(text: string, mostBytes: number, mark = "..."): string {
  const room = new Uint8Array(mostBytes);
  const encoder = new TextEncoder();
  if (encoder.encodeInto(text, room).read === text.length) return text;
  return text.slice(0, encoder.encodeInto(text, room.subarray(mark.length)).read) + mark;
}
