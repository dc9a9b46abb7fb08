import { RE2JS } from "re2js";

export type Pattern = (text: string) => boolean;

const MOST_KEPT = 1000;
const compiled = new Map<string, Pattern>();

/** An unanchored RE2 pattern, which matches in linear time whatever the user wrote. Throws on bad syntax. */
export function compilePattern(source: string): Pattern {
  let pattern = compiled.get(source);
  if (!pattern) {
    const expression = RE2JS.compile(source);
    pattern = (text) => expression.matcher(text).find();
    if (compiled.size >= MOST_KEPT) compiled.clear();
    compiled.set(source, pattern);
  }
  return pattern;
}
