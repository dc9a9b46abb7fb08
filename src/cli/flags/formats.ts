/** Values with a syntax of their own. */

import { isIP } from "node:net";
import type { DrainBand, Expander, Range } from "../../model/settings.ts";
import { payerNamed } from "../../report/cost/bill.ts";
import { bool, count, type FlagType, int, listOf, oneOf, refuse, where } from "./types.ts";

/** A value of several parts, each caught by one group of `syntax`. */
function parts<Value>(name: string, syntax: RegExp, build: (...parts: string[]) => Value): FlagType<Value> {
  return {
    name,
    read: (text) => build(...(syntax.exec(text)?.slice(1) ?? refuse(text, `is not of the form ${name}`))),
  };
}

const ordered = <Value extends Range>(type: FlagType<Value>): FlagType<Value> =>
  where(type, ({ min, max }) => min <= max, "has a minimum above its maximum");

export const range = ordered(parts("min:max", /^(\d+):(\d+)$/, (min, max) => ({ min: Number(min), max: Number(max) })));

export const gpuRange = ordered(
  parts("type:min:max", /^([^:]+):(\d+):(\d+)$/, (type, min, max) => ({ type, min: Number(min), max: Number(max) })),
);

const drainBand = parts(
  "priority:seconds",
  /^([^:]+):([^:]+)$/,
  (priority, seconds): DrainBand => ({ priority: int.read(priority), graceSeconds: count.read(seconds) }),
);

const distinct = (values: readonly unknown[]): boolean => new Set(values).size === values.length;

export const drainBands = where(
  listOf(drainBand),
  (bands) => distinct(bands.map((band) => band.priority)),
  "names a priority twice",
);

const expander = oneOf<Expander>("random", "most-pods", "least-waste", "least-nodes", "price", "priority", "grpc");

export const expanderChain = where(
  where({ ...listOf(expander), name: "name,..." }, distinct, "names an expander twice"),
  (chain) => !chain.slice(0, -1).includes("random"),
  "has an expander after random, which leaves it nothing to choose from",
);

export interface ListenAddress {
  /** Absent for all interfaces. */
  readonly host: string | undefined;
  readonly port: number;
}

export const listenAddress = where(
  parts(
    "host:port",
    /^(\[[^\]]+\]|[^:]*):(\d+)$/,
    (host, port): ListenAddress => ({ host: host.replace(/^\[|\]$/g, "") || undefined, port: Number(port) }),
  ),
  ({ port }) => port <= 65535,
  "has a port above 65535",
);

/** For what must stay private unless its owner says otherwise: no host means loopback, and no text means off. */
export const privateAddress: FlagType<ListenAddress | undefined> = {
  name: "[host:]port",
  read(text) {
    if (text === "") return undefined;
    const { host = "127.0.0.1", port } = listenAddress.read(/^\d+$/.test(text) ? `:${text}` : text);
    return { host, port };
  },
};

export const cidr = where(
  parts("cidr", /^([^/]+)\/(\d{1,3})$/, (address, bits) => ({ address, bits: Number(bits) })),
  ({ address, bits }) => isIP(address) !== 0 && bits <= (isIP(address) === 4 ? 32 : 128),
  "is not a network such as 10.0.0.0/8",
);

export const gate = parts("name=bool", /^([^=]+)=(.*)$/, (name, on) => ({ name, on: bool.read(on.trim()) }));

export const SEVERITIES = ["INFO", "WARNING", "ERROR", "FATAL"] as const;

/** An index into `SEVERITIES`. */
export const severity: FlagType<number> = {
  name: "severity",
  read(text) {
    if (/^\d$/.test(text)) return Number(text);
    return SEVERITIES.indexOf(oneOf(...SEVERITIES).read(text.toUpperCase()));
  },
};

export const fileVerbosity = parts("pattern=level", /^([^=]+)=(\d+)$/, (pattern, level) => ({
  pattern,
  level: Number(level),
}));

export const sourceLine = where(
  { name: "file:line", read: (text) => text },
  (text) => /^([^:]+:\d+|:0|)$/.test(text),
  "is not of the form file:line",
);

/** What the bill is divided by. */
export const payer: FlagType<string> = {
  name: "namespace|workload|pod|label:KEY",
  read: (text) =>
    text === "" || payerNamed(text) ? text : refuse(text, "is not namespace, workload, pod or label:KEY"),
};
