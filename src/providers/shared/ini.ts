import { InputError } from "../../model/errors.ts";

export interface IniSection {
  /** In lower case. */
  readonly name: string;
  /** The `x` of `[name "x"]`, as written; else empty. */
  readonly subsection: string;
  /** By lower-case key. The last of a repeated key wins, and a bare key is "true". */
  readonly values: ReadonlyMap<string, string>;
}

const HEADER = /^\[\s*([\p{L}\d_.-]+)\s*(?:"((?:[^"\\]|\\.)*)"\s*)?\]\s*(?:[;#].*)?$/u;
const ASSIGNMENT = /^(\p{L}[\p{L}\d_.-]*)\s*(?:=(.*)|[;#].*)?$/u;
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", b: "\b", '"': '"', "\\": "\\" };

/** Takes off quotes, escapes and a trailing comment. Undefined when a quote is left open. */
function unquote(raw: string): string | undefined {
  let [value, quoted] = ["", false];
  for (let i = 0; i < raw.length; i++) {
    const character = raw.charAt(i);
    const escaped = character === "\\" ? ESCAPES[raw.charAt(i + 1)] : undefined;
    if (escaped !== undefined) {
      value += escaped;
      i++;
    } else if (character === '"') quoted = !quoted;
    else if (!quoted && (character === ";" || character === "#")) break;
    else value += character;
  }
  return quoted ? undefined : value.trim();
}

/** Reads the INI dialect of Go's gcfg. Errors start with `where` and never quote a value, which may be a secret. */
export function parseIni(text: string, where: string): IniSection[] {
  const sections = new Map<string, IniSection & { values: Map<string, string> }>();
  const lines = text.split("\n").map((line) => line.trim());
  let values: Map<string, string> | undefined;
  for (let index = 0; index < lines.length; index++) {
    const place = `${where}, line ${index + 1}`;
    let line = lines[index] ?? "";
    if (line === "" || /^[;#]/.test(line)) continue;
    if (line.startsWith("[")) {
      const [, title, subsection = ""] = HEADER.exec(line) ?? [];
      if (title === undefined) throw new InputError(`${place}: expected [section] or [section "name"]`);
      const name = title.toLowerCase();
      const section = sections.get(`${name} ${subsection}`) ?? { name, subsection, values: new Map() };
      sections.set(`${name} ${subsection}`, section);
      values = section.values;
      continue;
    }
    while (continues(lines[index] ?? "") && index + 1 < lines.length) line = line.slice(0, -1) + lines[++index];
    const [, key, raw = "true"] = ASSIGNMENT.exec(line) ?? [];
    if (key === undefined) throw new InputError(`${place}: expected key = value`);
    if (!values) throw new InputError(`${place}: ${key} comes before any [section]`);
    const value = unquote(raw);
    if (value === undefined) throw new InputError(`${place}: the value of ${key} has no closing quote`);
    values.set(key.toLowerCase(), value);
  }
  return [...sections.values()];
}

const continues = (line: string): boolean => line.endsWith("\\") && !line.endsWith("\\\\");

/** The values of `[name]`, or none. */
export const iniSection = (sections: readonly IniSection[], name: string): ReadonlyMap<string, string> =>
  sections.find((section) => section.name === name.toLowerCase() && section.subsection === "")?.values ?? new Map();
