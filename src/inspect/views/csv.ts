import { printable } from "./page.ts";

/** What a spreadsheet takes for something else than text, whether it is quoted or not. */
const NOT_TEXT = [
  /^\s*[=+@'-]/,
  /^\d[\d./:-]*(e-?\d+)?$/i,
  /^(?=.*\d)(\d+-)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-?\d+)?$/i,
  /^(true|false)$/i,
];

/** A leading apostrophe is how spreadsheets mark text. */
const cellOf = (value: string | number): string =>
  typeof value === "number"
    ? String(value)
    : `"${NOT_TEXT.some((pattern) => pattern.test(value)) ? "'" : ""}${printable(value).replaceAll('"', '""')}"`;

/** RFC 4180, with every text quoted. */
export const csvOf = (titles: readonly string[], rows: readonly (readonly (string | number)[])[]): string =>
  [titles, ...rows.map((row) => row.map(cellOf))].map((cells) => `${cells.join(",")}\r\n`).join("");
