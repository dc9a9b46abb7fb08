import { InputError } from "../../model/errors.ts";
import { readUserFile } from "../../ports/files.ts";
import type { ProviderContext } from "../context.ts";
import { parseBoolean } from "./syntax.ts";

/** The first of these variables that is not blank, trimmed: a Secret made with `echo` ends in a newline. */
export function envValue(env: ProviderContext["env"], ...names: string[]): string | undefined {
  return names.map((name) => env[name]?.trim()).find((value) => value);
}

/** Whether the variable is set to true. */
export function envSwitch(env: ProviderContext["env"], name: string): boolean | undefined {
  const text = envValue(env, name);
  return text === undefined ? undefined : requireBoolean(text, name);
}

export function requireBoolean(text: string, where: string): boolean {
  const value = parseBoolean(text);
  if (value === undefined) throw new InputError(`${where}: expected true or false, not "${text}"`);
  return value;
}

/** Without a trailing slash. A bare host name means HTTPS. */
export function requireUrl(text: string, where: string): string {
  const url = text.includes("://") ? text : `https://${text}`;
  if (!URL.canParse(url) || !/^https?:/i.test(url))
    throw new InputError(`${where}: expected an http:// or https:// URL`);
  return url.replace(/\/$/, "");
}

/** The URL in the first of these variables that is not blank. */
export function envUrl(env: ProviderContext["env"], ...names: string[]): string | undefined {
  const name = names.find((each) => envValue(env, each));
  return name && requireUrl(envValue(env, name) ?? "", name);
}

/** A token or password that is kept in a file. */
export const readSecretFile = async (what: string, path: string): Promise<string> =>
  (await readUserFile(what, path)).trim();

/** A mapping from a config file, whose keys match in any letter case. */
export class ConfigKeys {
  readonly where: string;
  readonly #values: Map<string, unknown>;

  constructor(document: unknown, where: string) {
    if (document != null && (typeof document !== "object" || Array.isArray(document))) {
      throw new InputError(`${where}: expected a mapping of keys to values`);
    }
    this.where = where;
    this.#values = new Map(Object.entries(document ?? {}).map(([key, value]) => [key.trim().toLowerCase(), value]));
  }

  raw(key: string): unknown {
    return this.#values.get(key.toLowerCase());
  }

  /** The first of these keys that is not blank, as trimmed text. */
  text(...keys: string[]): string | undefined {
    for (const key of keys) {
      const value = this.raw(key) ?? "";
      if (typeof value !== "string" && typeof value !== "number" && typeof value !== "boolean") {
        throw new InputError(`${this.where}: ${key} must be a single value`);
      }
      const text = String(value).trim();
      if (text !== "") return text;
    }
    return undefined;
  }
}

/** Reads a YAML or JSON file. Values stay as they were written, and errors quote none of them. */
export async function readConfigFile(what: string, path: string): Promise<ConfigKeys> {
  const text = await readUserFile(what, path);
  const where = `${what} ${path}`;
  const { parseDocument } = await import("yaml");
  const document = parseDocument(text, { schema: "failsafe", customTags: ["null"], uniqueKeys: false });
  const [error] = document.errors;
  if (error) {
    const cause = error.code.toLowerCase().replaceAll("_", " ");
    throw new InputError(`${where}, line ${error.linePos?.[0].line ?? 1}: not valid YAML or JSON (${cause})`);
  }
  let content: unknown;
  try {
    content = document.toJS();
  } catch {
    throw new InputError(`${where}: an alias is undefined or expands too far; quote a value that starts with "*"`);
  }
  return new ConfigKeys(content, where);
}
