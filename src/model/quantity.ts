/** Kubernetes quantities. Arithmetic is exact: values are counts of 10^-9 until they are rounded for use. */

const NANOS_PER_UNIT = 1_000_000_000n;
const LARGEST_NANOS = (2n ** 63n - 1n) * NANOS_PER_UNIT;
const LONGEST_TEXT = 128;
const LARGEST_EXPONENT = 200;
const SYNTAX = /^([+-]?)(\d*)(?:\.(\d*))?(?:([numkMGTPE])|([KMGTPE])i|[eE]([+-]?\d+))?$/;
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

export const MIB = 2 ** 20;
export const GIB = 2 ** 30;

const divideUp = (value: bigint, by: bigint): bigint => (value + by - 1n) / by;

/** The exact value in nanounits, or undefined when the text is no quantity. */
export function parseNanos(text: string): bigint | undefined {
  const match = text.length <= LONGEST_TEXT ? SYNTAX.exec(text) : null;
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", decimal, binary, exponent] = match;
  if (whole + fraction === "") return undefined;

  const stated = decimal ? (DECIMAL_EXPONENTS[decimal] ?? 0) : Number(exponent ?? 0);
  const power = Math.max(-LARGEST_EXPONENT, Math.min(LARGEST_EXPONENT, stated)) + 9 - fraction.length;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(binary ? "KMGTPE".indexOf(binary) + 1 : 0);
  const exact = power >= 0 ? digits * 10n ** BigInt(power) : divideUp(digits, 10n ** BigInt(-power));
  const nanos = binary && exact > LARGEST_NANOS ? LARGEST_NANOS : exact;
  return sign === "-" ? -nanos : nanos;
}

/** Rounds up to the unit that the scheduler counts in: millicores for cpu, whole units for the rest. */
export function nanosToAmount(resource: string, nanos: bigint): number {
  const unit = resource === "cpu" ? NANOS_PER_UNIT / 1000n : NANOS_PER_UNIT;
  return Number(nanos < 0n ? -divideUp(-nanos, unit) : divideUp(nanos, unit));
}

/** Reads a quantity of a resource in the unit of `Resources`. */
export function parseAmount(resource: string, text: string): number | undefined {
  const nanos = parseNanos(text);
  return nanos === undefined ? undefined : nanosToAmount(resource, nanos);
}

/** An amount for people: "3.8 CPU", "14.5Gi memory", "2 nvidia.com/gpu". */
export function formatAmount(resource: string, amount: number): string {
  const short = (value: number): number => Number(value.toFixed(3));
  if (resource === "cpu") return `${short(amount / 1000)} CPU`;
  const inBytes = resource === "memory" || resource.endsWith("storage") || resource.startsWith("hugepages-");
  if (!inBytes) return `${amount} ${resource}`;
  return Math.abs(amount) >= GIB ? `${short(amount / GIB)}Gi ${resource}` : `${short(amount / MIB)}Mi ${resource}`;
}
