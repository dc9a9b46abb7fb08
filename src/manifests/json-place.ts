import { parseDocument } from "yaml";
import { InputError, messageOf } from "../model/errors.ts";
import { isRecord } from "../model/json.ts";

type JsonObject = Record<string, unknown>;

/**
 * A value of a JSON document together with its path, so that every complaint can say where it is.
 * As in Go's decoder, field names match in any letter case, and null is the same as absent.
 */
export class JsonPlace {
  readonly path: string;
  readonly value: unknown;

  constructor(value: unknown, path = "$") {
    this.value = value ?? undefined;
    this.path = path;
  }

  static parse(text: string): JsonPlace {
    try {
      return new JsonPlace(JSON.parse(text));
    } catch (error) {
      throw new InputError(describeSyntaxError(text, messageOf(error)));
    }
  }

  get present(): boolean {
    return this.value !== undefined;
  }

  fail(cause: string): never {
    throw new InputError(`${this.path}: ${cause}`);
  }

  field(name: string): JsonPlace {
    const key = this.#keyOf(name);
    return new JsonPlace(this.#object()[key], `${this.path}.${key}`);
  }

  entries(): [name: string, place: JsonPlace][] {
    return Object.keys(this.#object()).map((key) => [key.trim().toLowerCase(), this.field(key)]);
  }

  items(): JsonPlace[] {
    if (!this.present) return [];
    if (!Array.isArray(this.value)) this.fail("must be a list");
    return this.value.map((item, index) => new JsonPlace(item, `${this.path}[${index}]`));
  }

  allowOnly(names: readonly string[]): void {
    for (const [key, place] of this.entries()) {
      if (!names.some((name) => name.toLowerCase() === key)) place.fail(`unknown field; use ${names.join(", ")}`);
    }
  }

  /** A scalar as trimmed text, and "" when absent. */
  text(): string {
    const { value = "" } = this;
    if (typeof value === "number" || typeof value === "boolean") return String(value);
    return typeof value === "string" ? value.trim() : this.fail("must be a string");
  }

  /** One of `choices`, written in any letter case. */
  oneOf<Choice extends string>(choices: readonly Choice[]): Choice | undefined {
    const text = this.text();
    if (text === "") return undefined;
    const choice = choices.find((each) => each.toLowerCase() === text.toLowerCase());
    return choice ?? this.fail(`must be ${choices.join(" or ")}, not ${JSON.stringify(text)}`);
  }

  boolean(): boolean | undefined {
    const choice = this.oneOf(["true", "false"]);
    return choice === undefined ? undefined : choice === "true";
  }

  wholeNumber(): number | undefined {
    const text = this.text();
    if (text === "") return undefined;
    return /^\+?\d{1,9}$/.test(text) ? Number(text) : this.fail(`must be a whole number, not ${JSON.stringify(text)}`);
  }

  /** Changes the document, keeping the field's spelling. `undefined` drops the field when the document is written. */
  set(name: string, value: unknown): void {
    this.#object()[this.#keyOf(name)] = value;
  }

  #object(): JsonObject {
    if (!this.present) return {};
    return isRecord(this.value) ? this.value : this.fail("must be an object");
  }

  #keyOf(name: string): string {
    const keys = Object.keys(this.#object()).filter((key) => key.toLowerCase() === name.toLowerCase());
    if (keys.length > 1) this.fail(`has both ${keys.join(" and ")}; keep one`);
    return keys[0] ?? name;
  }
}

// V8 either gives a position or quotes the text around the fault. A quote may hold a secret, so it is never shown.
function describeSyntaxError(text: string, message: string): string {
  if (text.trim() === "") return "the file is empty";
  const [, cause, position] = /^(.*?)(?: in JSON)? at position (\d+)/.exec(message) ?? [];
  const offset = position ? Number(position) : parseDocument(text, { schema: "json" }).errors[0]?.pos[0];
  const located = offset ?? /,\s*[\]}]/.exec(text)?.index;
  const line = located === undefined ? "" : `line ${text.slice(0, located).split("\n").length}: `;
  return `${line}not valid JSON${cause ? ` (${cause})` : ""}`;
}
