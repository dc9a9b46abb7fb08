/** Semantic versions, as semver.org 2.0.0 defines and orders them. */

const SYNTAX = /^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-([\dA-Za-z.-]+))?(?:\+[\dA-Za-z.-]+)?$/;

type Identifier = bigint | string;

export const compare = <Value extends Identifier>(a: Value, b: Value): bigint => (a < b ? -1n : a > b ? 1n : 0n);

/** Numbers come before words. */
const compareIdentifiers = (a: Identifier, b: Identifier): bigint =>
  typeof a === typeof b ? compare(a, b) : compare(typeof a, typeof b);

function compareLists(a: readonly Identifier[], b: readonly Identifier[]): bigint {
  const orders = a.slice(0, b.length).map((each, i) => compareIdentifiers(each, b[i] as Identifier));
  return orders.find(Boolean) ?? compare(BigInt(a.length), BigInt(b.length));
}

/** Drops a leading "v" and leading zeros, and adds a missing minor or patch. */
function normalized(text: string): string {
  const parts = text.replace(/^v/, "").split(".");
  const core = [0, 1, 2].map((i) => (parts[i] ?? "0").replace(/^0+(?=\d)/, ""));
  return [...core, ...parts.slice(3)].join(".");
}

export class Semver {
  readonly #core: readonly bigint[];
  readonly #preRelease: readonly Identifier[];

  constructor(core: readonly bigint[], preRelease: readonly Identifier[]) {
    this.#core = core;
    this.#preRelease = preRelease;
  }

  static parse(text: string, normalize = false): Semver | undefined {
    const match = SYNTAX.exec(normalize ? normalized(text) : text);
    const preRelease = match?.[4]?.split(".") ?? [];
    if (!match || preRelease.some((part) => /^(0\d+)?$/.test(part))) return undefined;
    const identifiers = preRelease.map((part) => (/^\d+$/.test(part) ? BigInt(part) : part));
    return new Semver(match.slice(1, 4).map(BigInt), identifiers);
  }

  /** 0 is the major version, 1 the minor and 2 the patch. */
  part(index: number): bigint {
    return this.#core[index] ?? 0n;
  }

  compareTo(other: Semver): bigint {
    const [own, theirs] = [this.#preRelease, other.#preRelease];
    // A release comes after its pre-releases.
    const sign = own.length > 0 && theirs.length > 0 ? 1n : -1n;
    return compareLists(this.#core, other.#core) || sign * compareLists(own, theirs);
  }
}
