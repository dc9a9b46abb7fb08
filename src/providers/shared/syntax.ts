const LARGEST_COUNT = 2 ** 31 - 1;

/** The trimmed text before and after the first separator. The second is absent when there is no separator. */
export function splitOnce(text: string, separator: string): [string, string | undefined] {
  const at = text.indexOf(separator);
  return at < 0 ? [text.trim(), undefined] : [text.slice(0, at).trim(), text.slice(at + separator.length).trim()];
}

/** The trimmed items of a list, without the empty ones. */
export const splitList = (text: string, separator = ","): string[] =>
  text
    .split(separator)
    .map((item) => item.trim())
    .filter((item) => item !== "");

/** A whole number from 0 to the largest size that any cloud takes. */
export function parseCount(text: string): number | undefined {
  const count = /^\+?\d{1,10}$/.test(text.trim()) ? Number(text) : Number.NaN;
  return count <= LARGEST_COUNT ? count : undefined;
}

/** The spellings of Go and of INI files, in any letter case. */
export function parseBoolean(text: string): boolean | undefined {
  if (/^(1|t|true|yes|on)$/i.test(text.trim())) return true;
  return /^(0|f|false|no|off)$/i.test(text.trim()) ? false : undefined;
}
