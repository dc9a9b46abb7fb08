import { styleText } from "node:util";
import type { Clock } from "../ports/clock.ts";
import type { Log, LogFields } from "../ports/log.ts";

const CLEAR_LINE = "\r\u001B[K";

type Style = Parameters<typeof styleText>[0];

/** What the demo prints: the story and the decisions, by the simulated time of day. */
export class Transcript implements Log {
  readonly #clock: Clock;
  readonly #output: NodeJS.WriteStream;
  #footer = "";
  #ended = false;
  #date = "";

  constructor(clock: Clock, output: NodeJS.WriteStream) {
    this.#clock = clock;
    this.#output = output;
  }

  debug(): void {}

  info(message: string, fields?: LogFields): void {
    // The end of a removal only repeats the decision.
    if (fields?.action !== "removed") this.#entry(message);
  }

  warn(message: string): void {
    this.#entry(this.#styled("yellow", message));
  }

  error(message: string): void {
    this.#entry(this.#styled("red", message));
  }

  story(text: string): void {
    this.say("");
    this.#entry(this.#styled(["bold", "cyan"], `== ${text}`));
  }

  say(text: string): void {
    if (this.#ended) return;
    this.#output.write(this.#footer ? `${CLEAR_LINE}${text}\n${this.#footer}` : `${text}\n`);
  }

  /** Says a line, and on a terminal repeats it below all that follows. */
  keepInSight(line: string): void {
    const styled = this.#styled("bold", line);
    if (this.#output.isTTY && process.env.TERM !== "dumb" && line.length < this.#output.columns) this.#footer = styled;
    this.say(`${styled}\n`);
  }

  /** Nothing is printed after the summary, so that it stays on the screen. */
  end(rows: readonly (readonly [label: string, value: string])[], farewell: string): void {
    const width = Math.max(...rows.map(([label]) => label.length));
    if (this.#footer) this.#output.write(CLEAR_LINE);
    this.#footer = "";
    this.say(`\n${this.#styled("bold", "Summary")}, as measured in the simulator`);
    for (const [label, value] of rows) this.say(`  ${label.padEnd(width)}  ${value}`);
    this.say(`\n${farewell}`);
    this.#ended = true;
  }

  #entry(text: string): void {
    const now = new Date(this.#clock.now()).toUTCString();
    const [date, time] = [now.slice(0, 16), now.slice(17, 25)];
    if (date !== this.#date) this.say(this.#styled("bold", `${date}, in UTC`));
    this.#date = date;
    this.say(`${this.#styled("dim", time)}  ${text}`);
  }

  #styled(style: Style, text: string): string {
    return this.#output.isTTY && this.#output.hasColors() ? styleText(style, text) : text;
  }
}
