import { MIB } from "../../model/quantity.ts";

/** Longer than any object that an API server stores, however it is indented. */
const LONGEST_OBJECT = 16 * MIB;

export interface Parsed {
  readonly value: unknown;
  /** Where it starts. In YAML, where the run of items that holds it starts. */
  readonly line: number;
  /** For an item of a typed list such as a PodList, which leaves the kind out of its items. */
  readonly impliedKind?: string | undefined;
}

/** Cuts a text into documents, and long lists into their items, so that little is held at a time. */
export interface Splitter {
  push(text: string): Iterable<Parsed>;
  end(): Iterable<Parsed>;
}

/** A fault in a file. It never quotes the text, which may hold a container's environment. */
export class SyntaxFault extends Error {
  constructor(line: number, complaint: string) {
    super(`line ${line}: ${complaint}`);
  }
}

export function checkLength(length: number, line: number): void {
  if (length > LONGEST_OBJECT)
    throw new SyntaxFault(line, `an object is over the limit of ${LONGEST_OBJECT / MIB} MiB`);
}
