import * as z from "zod";
import { messageOf } from "../model/errors.ts";
import { compilePattern } from "../model/pattern.ts";
import { parseAmount } from "../model/quantity.ts";
import { CPU, EPHEMERAL_STORAGE, MEMORY } from "../model/resources.ts";

const TYPE_NAMES: Readonly<Record<string, string>> = {
  array: "a list",
  boolean: "true or false",
  int: "a whole number",
  number: "a number",
  object: "a mapping of keys to values",
  record: "a mapping of keys to values",
  string: "text; put it in quotes",
};

/** Words for zod's own complaints. */
export function plainWords(issue: z.core.$ZodRawIssue): string | undefined {
  const unit = issue.origin === "array" ? " entries" : " characters";
  const bound = (words: string, limit: number | bigint): string =>
    issue.origin === "array" || issue.origin === "string"
      ? `must have ${words} ${limit}${unit}`
      : `must be ${words} ${limit}`;
  switch (issue.code) {
    case "invalid_type":
      return issue.input == null ? "is missing" : `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case "invalid_value":
      return `must be one of ${issue.values.filter(Boolean).join(", ")}`;
    case "too_small":
      return bound(issue.inclusive ? "at least" : "more than", issue.minimum);
    case "too_big":
      return bound(issue.inclusive ? "at most" : "less than", issue.maximum);
    default:
      return undefined;
  }
}

/** A mapping with exactly these keys, whose error for another key lists the right ones. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = `is not a setting; the settings here are ${Object.keys(shape).join(", ")}`;
  return z.strictObject(shape, { error: (issue) => (issue.code === "unrecognized_keys" ? known : undefined) });
}

/** Marks the value under `path` as wrong, from inside a transform. */
export function refuse(context: z.RefinementCtx, message: string, ...path: PropertyKey[]): never {
  context.addIssue({ code: "custom", message, path });
  return z.NEVER;
}

/** A key with nothing under it, as when its entries are commented out, is an empty list. */
export function list<Item extends z.ZodType>(item: Item, most: number): z.ZodType<z.output<Item>[]> {
  return z
    .array(item)
    .max(most)
    .nullish()
    .transform((items) => items ?? []);
}

export const count = z.int().min(0);

const isResourceName = (name: string): boolean =>
  [CPU, MEMORY, EPHEMERAL_STORAGE].includes(name) || name.startsWith("hugepages-") || name.includes("/");

export const resources = z
  .record(z.string(), z.union([z.string(), z.number()], "must be a quantity, such as 500m or 2Gi"))
  .transform((quantities, context) => {
    const amounts: Record<string, number> = {};
    for (const [name, quantity] of Object.entries(quantities)) {
      const amount = parseAmount(name, String(quantity).trim());
      if (!isResourceName(name)) return refuse(context, "is no resource; try cpu, memory or nvidia.com/gpu", name);
      if (amount === undefined || amount < 0) return refuse(context, "must be a quantity, such as 500m or 2Gi", name);
      if (name === MEMORY && String(quantity).endsWith("m")) return refuse(context, "is in millibytes; write Mi", name);
      if (amount > 0) amounts[name] = amount;
    }
    return Object.keys(amounts).length > 0 ? amounts : refuse(context, "must ask for some resource, such as cpu: 1");
  });

export const pattern = z
  .string()
  .max(1000)
  .superRefine((source, context) => {
    try {
      compilePattern(source);
    } catch (error) {
      refuse(context, `is no RE2 pattern: ${messageOf(error)}`);
    }
  });

const WEEK = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];

function dayNumber(name: string): number {
  const start = name.trim().toLowerCase();
  return start.length < 3 ? -1 : WEEK.findIndex((day) => day.startsWith(start));
}

const dayRange = z.string().transform((text, context) => {
  const ends = text.split("-").map(dayNumber);
  const [first = -1, last = first] = ends;
  if (ends.length > 2 || ends.includes(-1)) return refuse(context, "must be a day or a range, such as Sat or Mon-Fri");
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, later) => (first + later) % 7);
});

const TIME_OF_DAY = "must be a time from 00:00 to 24:00";

const minuteOfDay = z
  .string(TIME_OF_DAY)
  .regex(/^(([01]?\d|2[0-3]):[0-5]\d|24:00)$/, TIME_OF_DAY)
  .transform((text) => text.split(":").reduce((minutes, part) => minutes * 60 + Number(part), 0));

const timeZone = z.string().superRefine((name, context) => {
  try {
    new Intl.DateTimeFormat("en-US", { timeZone: name });
  } catch {
    refuse(context, "must be an IANA time zone, such as Europe/Berlin");
  }
});

const timeWindow = section({
  days: z.array(dayRange).min(1).prefault(["Sun-Sat"]).describe("The days on which it starts, such as Sat or Mon-Fri."),
  start: minuteOfDay.prefault("00:00").describe("Local time, as HH:MM."),
  end: minuteOfDay.prefault("24:00").describe("Local time, as HH:MM. One at or before the start is on the next day."),
  timeZone: timeZone.default("UTC").describe("An IANA name, such as Europe/Berlin."),
}).transform(({ days, start, end, timeZone }) => ({
  days: [...new Set(days.flat())].sort((a, b) => a - b),
  startMinute: start,
  endMinute: end,
  timeZone,
}));

export const timeWindows = list(timeWindow, 50);
