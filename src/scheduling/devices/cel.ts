/** Device selectors in CEL. Only `loadCel` imports this file, since the library takes 9 MiB. */
import { Environment } from "@marcbachmann/cel-js";
import type { Attribute, DeviceTraits } from "../../model/devices.ts";
import { messageOf } from "../../model/errors.ts";
import { compilePattern } from "../../model/pattern.ts";
import { getOrCreate } from "../memo.ts";
import { addLibrary, quantity, semver } from "./cel-library.ts";
import { rewrite } from "./cel-rewrite.ts";

export interface Evaluation {
  /** Text says why there is no answer. */
  readonly result: boolean | string;
  readonly cost: number;
}

export type Program = (device: DeviceTraits) => Evaluation;

/** The API server's own limit. */
const LONGEST_SOURCE = 10 * 1024;
/** A step costs 1, and 1 for each character or item of its result. */
const MOST_COST = 50_000;
const LARGEST_VALUE = 4096;
const MOST_REPEATS = 1000;
const MATCH_STEPS_PER_COST = 100;
const LONGEST_FAULT = 200;
const TOO_COSTLY = new Error("it is too costly");

let spent = 0;

function spend(cost: number): void {
  spent += cost;
  if (spent > MOST_COST) throw TOO_COSTLY;
}

function sizeOf(value: unknown): number {
  if (typeof value === "string" || value instanceof Uint8Array) return 1 + value.length;
  if (value instanceof Map) return 1 + value.size;
  if (typeof value !== "object" || !value) return 1;
  return Object.values(value).reduce((total: number, item) => total + sizeOf(item), 1);
}

function metered(value: unknown): unknown {
  const size = sizeOf(value);
  spend(size > LARGEST_VALUE ? MOST_COST + 1 : size);
  return value;
}

/** RE2 takes time by the length of the text, times that of the pattern with its repeats written out. */
function matches(text: string, pattern: string): boolean {
  const repeats = (pattern.match(/\d+(?=,?\})/g) ?? []).reduce((product, count) => product * (Number(count) || 1), 1);
  const size = pattern.length * Math.min(repeats, MOST_REPEATS);
  spend((size * (text.length + 10)) / MATCH_STEPS_PER_COST);
  return compilePattern(pattern)(text);
}

const environment = new Environment({
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
  limits: { maxDepth: 750 },
})
  .registerVariable("device", "dyn")
  .registerFunction("metered(dyn): dyn", metered)
  // The library tests membership with `get`, which finds every domain.
  .registerFunction("members(dyn): dyn", (value: unknown) => (value instanceof Map ? [...value.keys()] : value))
  .registerFunction("matchesRe2(string, string): bool", matches);
addLibrary(environment);

/** Values by domain, and then by name. A domain that the device lacks is empty, not an error. */
function byDomain<Value>(
  driver: string,
  values: Readonly<Record<string, Value>>,
  convert: (value: Value) => unknown,
): Map<string, unknown> {
  const domains = new Map<string, Map<string, unknown>>();
  for (const [qualified, value] of Object.entries(values)) {
    const slash = qualified.indexOf("/");
    const domain = slash < 0 ? driver : qualified.slice(0, slash);
    getOrCreate(domains, domain, () => new Map()).set(qualified.slice(slash + 1), convert(value));
  }
  return Object.assign(new Map(domains), { get: (domain: string) => domains.get(domain) ?? new Map() });
}

function valueOf(attribute: Attribute): unknown {
  if (typeof attribute === "object") return semver(attribute.version);
  return typeof attribute === "number" ? BigInt(attribute) : attribute;
}

const variableOf = ({
  driver,
  attributes,
  capacity = {},
  allowMultipleAllocations = false,
}: DeviceTraits): Map<string, unknown> =>
  new Map<string, unknown>([
    ["driver", driver],
    ["attributes", byDomain(driver, attributes, valueOf)],
    ["capacity", byDomain(driver, capacity, quantity)],
    ["allowMultipleAllocations", allowMultipleAllocations],
  ]);

/** The library's messages go on to quote the rewritten source. */
const faultOf = (error: unknown): string => messageOf(error).split("\n", 1).join().slice(0, LONGEST_FAULT);

/** Never throws, and neither does the program. */
export function compile(source: string): Program {
  let run: (variables: { device: unknown }) => unknown;
  try {
    if (source.length > LONGEST_SOURCE) throw new Error(`it is longer than ${LONGEST_SOURCE} characters`);
    const parsed = environment.parse(rewrite(environment.parse(source).ast, source));
    const { error } = parsed.check();
    if (error) throw error;
    run = parsed;
  } catch (error) {
    const refusal = { result: faultOf(error), cost: 0 };
    return () => refusal;
  }
  return (device) => {
    spent = 0;
    try {
      const result = run({ device: variableOf(device) });
      // `||` and `exists` swallow errors, the meter's included.
      spend(0);
      return { result: typeof result === "boolean" ? result : "its result is neither true nor false", cost: spent };
    } catch (error) {
      return { result: faultOf(spent > MOST_COST ? TOO_COSTLY : error), cost: spent };
    }
  };
}
