/** Text for a terminal. Everything passes through here, so no name from a cluster can steer one. */

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 };
export type Style = keyof typeof STYLES;

/** Control characters, and those that reorder or break lines. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const NARROWEST_WRAP = 30;
const GAP = "  ";

/** Spelled as in JSON, so JSON that passes through stays the same JSON. */
export const printable = (text: string): string =>
  text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

export const printableLines = (text: string): string => text.split("\n").map(printable).join("\n");

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export interface Screen {
  readonly colour: boolean;
  /** Infinity for a pipe, whose lines are left whole for grep. */
  readonly width: number;
}

export interface Row {
  readonly cells: readonly (string | number)[];
  /** Indented lines under the row. */
  readonly details?: readonly (readonly [label: string, text: string | undefined, style?: Style])[];
}

export class Page {
  readonly #screen: Screen;
  readonly #lines: string[] = [];

  constructor(screen: Screen) {
    this.#screen = screen;
  }

  get text(): string {
    return `${this.#lines.join("\n")}\n`;
  }

  blank(): this {
    if (this.#lines.at(-1)) this.#lines.push("");
    return this;
  }

  heading(text: string): this {
    return this.blank().line(text, "bold");
  }

  line(text: string, style?: Style): this {
    for (const line of this.#wrap(printable(text), 0)) this.#lines.push(this.#styled(line, style));
    return this;
  }

  /** Text that hangs from a label. Without text there is no line. */
  item(label: string, text: string | undefined, style?: Style): this {
    if (text !== undefined) this.#hang(this.#styled(printable(label), style), label.length, printable(text));
    return this;
  }

  /** A line to copy, so it is never wrapped. */
  verbatim(text: string): this {
    this.#lines.push(printable(text));
    return this;
  }

  /** A column whose title starts with `>` is set to the right. The last column wraps. */
  table(titles: readonly string[], rows: readonly Row[]): this {
    const header = titles.map((title) => title.replace(/^>/, ""));
    const body = rows.map(({ cells }) => cells.map((cell) => printable(String(cell))));
    const widths = header.map((title, i) =>
      body.reduce((most, cells) => Math.max(most, cells[i]?.length ?? 0), title.length),
    );
    const padded = (cells: readonly string[]): string[] =>
      cells.map((cell, i) =>
        titles[i]?.startsWith(">") ? cell.padStart(widths[i] ?? 0) : cell.padEnd(widths[i] ?? 0),
      );

    this.#lines.push(this.#styled(`${GAP}${padded(header).join(GAP)}`.trimEnd(), "dim"));
    body.forEach((cells, index) => {
      const all = padded(cells);
      const last = all.pop()?.trimEnd() ?? "";
      const start = ["", ...all, ""].join(GAP);
      this.#hang(start, start.length, last);
      for (const [label, text, style] of rows[index]?.details ?? []) this.item(`      ${label}`, text, style);
    });
    return this;
  }

  #hang(start: string, indent: number, text: string): void {
    this.#wrap(text, indent).forEach((line, i) => {
      this.#lines.push(`${i === 0 ? start : " ".repeat(indent)}${line}`.trimEnd());
    });
  }

  #wrap(text: string, indent: number): string[] {
    const room = this.#screen.width - indent;
    if (text.length <= room || room < NARROWEST_WRAP) return [text];
    const lines: string[] = [];
    for (const word of text.split(" ")) {
      const last = lines.at(-1);
      if (last !== undefined && last.length + word.length < room) lines[lines.length - 1] = `${last} ${word}`;
      else lines.push(word);
    }
    return lines;
  }

  #styled(text: string, style: Style | undefined): string {
    return style && this.#screen.colour ? `\u001b[${STYLES[style]}m${text}\u001b[0m` : text;
  }
}
