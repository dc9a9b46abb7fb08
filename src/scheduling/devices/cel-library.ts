/** What Kubernetes adds to CEL: quantities, versions, and functions on strings and lists. */
import type { Environment } from "@marcbachmann/cel-js";
import { parseNanos } from "../../model/quantity.ts";
import { compare, Semver } from "../../model/semver.ts";

const NANOS_PER_UNIT = 1_000_000_000n;

export class Quantity {
  readonly nanos: bigint;

  constructor(nanos: bigint) {
    this.nanos = nanos;
  }

  get isInteger(): boolean {
    const whole = this.nanos / NANOS_PER_UNIT;
    return whole * NANOS_PER_UNIT === this.nanos && BigInt.asIntN(64, whole) === whole;
  }

  compareTo(other: Quantity): bigint {
    return compare(this.nanos, other.nanos);
  }
}

function fail(message: string): never {
  throw new Error(message);
}

export const quantity = (text: string): Quantity => new Quantity(parseNanos(text) ?? fail(`"${text}" is no quantity`));

export const semver = (text: string, normalize = false): Semver =>
  Semver.parse(text, normalize) ?? fail(`"${text}" is no semantic version`);

interface Ordered {
  compareTo(other: Ordered): bigint;
}

type Scalar = bigint | string;

const ordering = (type: string) => ({
  [`${type}.compareTo(${type}): int`]: (a: Ordered, b: Ordered) => a.compareTo(b),
  [`${type}.isGreaterThan(${type}): bool`]: (a: Ordered, b: Ordered) => a.compareTo(b) > 0,
  [`${type}.isLessThan(${type}): bool`]: (a: Ordered, b: Ordered) => a.compareTo(b) < 0,
});

const FUNCTIONS = {
  ...ordering("Quantity"),
  "quantity(string): Quantity": quantity,
  "isQuantity(string): bool": (text: string) => parseNanos(text) !== undefined,
  "sign(Quantity): int": ({ nanos }: Quantity) => compare(nanos, 0n),
  "Quantity.sign(): int": ({ nanos }: Quantity) => compare(nanos, 0n),
  "Quantity.isInteger(): bool": ({ isInteger }: Quantity) => isInteger,
  "Quantity.asInteger(): int": ({ isInteger, nanos }: Quantity) =>
    isInteger ? nanos / NANOS_PER_UNIT : fail("the quantity is no integer"),
  "Quantity.asApproximateFloat(): double": ({ nanos }: Quantity) => Number(nanos) / Number(NANOS_PER_UNIT),
  "Quantity.add(Quantity): Quantity": (a: Quantity, b: Quantity) => new Quantity(a.nanos + b.nanos),
  "Quantity.sub(Quantity): Quantity": (a: Quantity, b: Quantity) => new Quantity(a.nanos - b.nanos),
  "Quantity.add(int): Quantity": (a: Quantity, b: bigint) => new Quantity(a.nanos + b * NANOS_PER_UNIT),
  "Quantity.sub(int): Quantity": (a: Quantity, b: bigint) => new Quantity(a.nanos - b * NANOS_PER_UNIT),

  ...ordering("Semver"),
  "semver(string): Semver": semver,
  "semver(string, bool): Semver": semver,
  "isSemver(string): bool": (text: string) => Semver.parse(text) !== undefined,
  "isSemver(string, bool): bool": (text: string, normalize: boolean) => Semver.parse(text, normalize) !== undefined,
  "Semver.major(): int": (version: Semver) => version.part(0),
  "Semver.minor(): int": (version: Semver) => version.part(1),
  "Semver.patch(): int": (version: Semver) => version.part(2),

  "string.replace(string, string): string": (text: string, from: string, to: string) => text.replaceAll(from, () => to),
  "string.charAt(int): string": (text: string, index: bigint) =>
    [...Array.from(text), ""][Number(index)] ?? fail("the index is out of range"),
  "list.min(): dyn": (list: Scalar[]) => list.reduce((a, b) => (b < a ? b : a)),
  "list.max(): dyn": (list: Scalar[]) => list.reduce((a, b) => (b > a ? b : a)),
  "list<int>.sum(): int": (list: bigint[]) => list.reduce((a, b) => a + b, 0n),
};

export function addLibrary(environment: Environment): void {
  for (const [name, type] of Object.entries({ Quantity, Semver })) {
    environment.registerType(name, type);
    environment.registerOperator(`${name} == ${name}`, (a: Ordered, b: Ordered) => a.compareTo(b) === 0n);
  }
  for (const [signature, handler] of Object.entries(FUNCTIONS)) environment.registerFunction(signature, handler);
}
