/** A CSV file of machine types and prices, as spreadsheets and price sites save it. */
import { parse } from "csv-parse/sync";
import { HOURS_PER_MONTH } from "../model/duration.ts";
import { InputError, messageOf } from "../model/errors.ts";
import { GIB, MIB } from "../model/quantity.ts";
import { CPU, MEMORY, PODS } from "../model/resources.ts";
import type { MachineSize } from "./machine-sizes.ts";

const DELIMITERS = [",", ";", "\t", "|"];
/** No machine has so much for each core, so the number must be in a smaller unit. */
const MOST_GIB_PER_CORE = 200;

const BYTES = "(?:in)?(?:[mgt]i?b?)?";
const MONEY = "(?:usd|eur|gbp|dollars?)";
const PERIOD = "(?:(?:per|an?)?(?:hour|hr|h|month|mo)|hourly|monthly)";

/** Titles in lower case, with only their letters. Where a column has several forms, the first that is there wins. */
const COLUMNS = {
  name: ["apiname", "(?:instance|machine|vm)(?:type|size)(?:name)?|type|instance", "name|size"],
  cpu: ["(?:numberof|guest)?(?:v?cpus?|v?cores?)(?:count|cores)?"],
  memory: [`(?:instance)?(?:memory|mem|ram)(?:size)?${BYTES}`],
  gpus: ["(?:numberof)?gpus?(?:count)?"],
  gpuName: ["gpu(?:name|model|type)"],
  arch: ["(?:cpu|processor)?arch(?:itecture)?"],
  allocatableCpu: ["allocatablecpu"],
  allocatableMemory: [`allocatablememory${BYTES}`],
  pods: ["(?:max)?pods"],
  price: [
    `${MONEY}?${PERIOD}?(?:price|cost|rate)?(?:perunit)?${MONEY}?${PERIOD}?${MONEY}?`,
    `(?:linux)?ondemand(?:linux)?${PERIOD}?(?:price|pricing|cost|rate)?${MONEY}?${PERIOD}?`,
  ],
};
type Column = keyof typeof COLUMNS;
const REQUIRED = { name: "type", cpu: "vcpu", memory: "memory_gib", price: "usd_per_hour" };
const NUMERIC: readonly Column[] = ["cpu", "memory", "gpus", "allocatableCpu", "allocatableMemory", "pods", "price"];

const NO_VALUE = /^(|-+|–|—|n\/?a|#n\/a|none|null|unavailable|not available)$/i;
const AMOUNT = /^(?:[$€£]|US\$|USD|EUR)?\s*([\d.,](?:[\d.,'’\s]*\d)?(?:e[+-]?\d+)?)\s*([^\d.,-].*)?$/i;
const ARCHES: Record<string, string> = { x8664: "amd64", x64: "amd64", aarch64: "arm64", arm: "arm64" };

interface Row {
  readonly line: number;
  readonly cells: readonly string[];
}

interface Table {
  readonly delimiter: string;
  readonly header: Row;
  readonly columns: Partial<Record<Column, number>>;
  readonly rows: readonly Row[];
}

const plain = (text: string): string => text.toLowerCase().replace(/[^a-z0-9]/g, "");

function columnsIn({ cells }: Row): Table["columns"] {
  const titles = cells.map(plain);
  const found = Object.entries(COLUMNS).map(([column, forms]) => {
    const indexes = forms.map((form) => titles.findIndex((title) => title && new RegExp(`^(?:${form})$`).test(title)));
    return [column, indexes.find((index) => index >= 0)];
  });
  return Object.fromEntries(found);
}

const lackingIn = ({ columns }: Table): string[] =>
  Object.entries(REQUIRED).flatMap(([column, title]) => (columns[column as Column] === undefined ? title : []));

/** The header is the early row, under any delimiter, that names most of the required columns. */
function tableIn(text: string, path: string): Table {
  const rowsOf = (delimiter: string, to?: number): Row[] => {
    const rows: Row[] = [];
    const on_record = (cells: string[], { lines }: { lines: number }): null => {
      rows.push({ line: lines, cells: cells.map((cell) => cell.trim()) });
      return null;
    };
    const lenient = { relax_column_count: true, relax_quotes: true, skip_records_with_empty_values: true, ltrim: true };
    try {
      parse(text, { ...lenient, delimiter, on_record, ...(to && { to_line: to }) });
    } catch (error) {
      if (!to) throw new InputError(`${path}: ${messageOf(error)}`);
    }
    return rows;
  };
  const [best] = DELIMITERS.flatMap((delimiter) =>
    rowsOf(delimiter, 20).map((header) => ({ delimiter, header, columns: columnsIn(header), rows: [] })),
  ).sort((a, b) => lackingIn(a).length - lackingIn(b).length);
  if (!best) throw new InputError(`${path} is empty`);
  const lacking = lackingIn(best);
  if (lacking.length > 0)
    throw new InputError(`${path}:${best.header.line}: the header has no column such as ${lacking.join(" and ")}`);
  const isData = ({ line, cells }: Row): boolean =>
    line > best.header.line && !cells[0]?.startsWith("#") && cells.join() !== best.header.cells.join();
  return { ...best, rows: rowsOf(best.delimiter).filter(isData) };
}

/** The decimal mark that a number shows beyond doubt. "1,234" shows none. */
function decimalMarkIn(digits: string): string | undefined {
  const marks = digits.match(/[.,]/g) ?? [];
  const last = marks.at(-1);
  if (marks.length > 1) return marks[0] === last ? { ".": ",", ",": "." }[last as "." | ","] : last;
  return /^[1-9]\d{0,2}[.,]\d{3}$/.test(digits) ? undefined : last;
}

function decimalMarkOf({ rows, columns, delimiter }: Table): string | undefined {
  const cells = rows.flatMap((row) => NUMERIC.map((column) => row.cells[columns[column] ?? -1] ?? ""));
  const marks = new Set(cells.flatMap((cell) => decimalMarkIn(AMOUNT.exec(cell)?.[1] ?? "") ?? []));
  return marks.size === 1 ? [...marks][0] : marks.size === 0 && delimiter === "," ? "." : undefined;
}

function readRow(table: Table, row: Row, usualMark: string | undefined, path: string): MachineSize | undefined {
  const { columns, header } = table;
  const textOf = (column: Column): string | undefined => {
    const text = row.cells[columns[column] ?? -1] ?? "";
    return NO_VALUE.test(text) ? undefined : text;
  };
  const titleOf = (column: Column): string => header.cells[columns[column] ?? -1] ?? column;
  const refuse = (column: Column, complaint: string): never => {
    const text = textOf(column);
    const fault = text === undefined ? "has no value" : `${JSON.stringify(text.slice(0, 80))} ${complaint}`;
    throw new InputError(`${path}:${row.line}: ${titleOf(column)} ${fault}`);
  };
  /** The unit is what follows the number, or else the column's title. */
  const amountOf = (column: Column): { value: number; unit: string } | undefined => {
    const text = textOf(column);
    if (text === undefined) return undefined;
    const [, digits = "", unit] = AMOUNT.exec(text) ?? refuse(column, "is not a number");
    const mark = decimalMarkIn(digits) ?? usualMark;
    if (!mark && /[.,]/.test(digits))
      refuse(column, "may hold decimals or thousands. Write it without separators, or with a fourth decimal");
    const value = Number(digits.replace(mark === "," ? /[.'’\s]/g : /[,'’\s]/g, "").replace(",", "."));
    return Number.isFinite(value) ? { value, unit: unit ?? titleOf(column) } : refuse(column, "is not a number");
  };
  const millicoresOf = (column: Column): number | undefined => {
    const amount = amountOf(column);
    return amount && Math.round(amount.value * (amount.unit === "m" ? 1 : 1000));
  };
  const bytesOf = (column: Column): number | undefined => {
    const amount = amountOf(column);
    const prefix = /([kmgt])i?b?$/.exec(plain(amount?.unit ?? "").replace(/mem(ory)?|ram/, ""))?.[1] ?? "g";
    // Clouds write GB and mean GiB.
    return amount && Math.round(amount.value * ({ k: 1024, m: MIB, t: 1024 * GIB }[prefix] ?? GIB));
  };

  const name = textOf("name");
  // A subtitle, a footnote or a row of totals.
  if (name === undefined || /^(total|sum)$/i.test(name) || NUMERIC.every((column) => !textOf(column))) return undefined;
  const millicores = millicoresOf("cpu") || refuse("cpu", "is not above zero");
  const memoryBytes = bytesOf("memory") || refuse("memory", "is not above zero");
  if (memoryBytes / GIB > (MOST_GIB_PER_CORE * millicores) / 1000)
    refuse("memory", "is too much to be in GiB. Put its unit in the header, as in memory_mib");
  const price = amountOf("price");
  const allocatable = {
    [CPU]: millicoresOf("allocatableCpu"),
    [MEMORY]: bytesOf("allocatableMemory"),
    [PODS]: amountOf("pods")?.value,
  };
  if ((allocatable[CPU] ?? 0) > millicores) refuse("allocatableCpu", "is more than the machine has");
  if ((allocatable[MEMORY] ?? 0) > memoryBytes) refuse("allocatableMemory", "is more than the machine has");
  const arch = textOf("arch");
  const isMonthly =
    price &&
    /mo(nth(ly)?)?(usd|eur|gbp)?$|^month/.test(plain(/^[$€£]$/.test(price.unit) ? titleOf("price") : price.unit));
  return {
    name,
    millicores,
    memoryBytes,
    gpus: amountOf("gpus")?.value ?? 0,
    gpuName: textOf("gpuName"),
    arch: arch && (ARCHES[plain(arch)] ?? plain(arch)),
    allocatable: Object.fromEntries(
      Object.entries(allocatable).filter((entry): entry is [string, number] => !!entry[1]),
    ),
    pricePerHour: price?.value ? price.value / (isMonthly ? HOURS_PER_MONTH : 1) : undefined,
  };
}

/** Throws an `InputError` that names the line. A type whose price is blank or zero has none. */
export function parsePriceList(text: string, path: string): MachineSize[] {
  const table = tableIn(text, path);
  const mark = decimalMarkOf(table);
  const sizes = new Map<string, { readonly size: MachineSize; readonly line: number }>();
  for (const row of table.rows) {
    const size = readRow(table, row, mark, path);
    if (!size) continue;
    const earlier = sizes.get(size.name.toLowerCase());
    if (earlier && JSON.stringify(earlier.size) !== JSON.stringify(size))
      throw new InputError(
        `${path}:${row.line}: ${size.name} is also on line ${earlier.line}. Keep one region and system`,
      );
    sizes.set(size.name.toLowerCase(), { size, line: row.line });
  }
  if (sizes.size === 0) throw new InputError(`${path} lists no machine type`);
  return Array.from(sizes.values(), ({ size }) => size);
}
