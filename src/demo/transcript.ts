import { styleText } from "node:util";
import type { Clock } from "../ports/clock.ts";
import type { Log } from "../ports/log.ts";

type Style = Parameters<typeof styleText>[0];

/** What the demo prints: the story and the decisions, by the simulated time of day. */
export class Transcript implements Log {
  readonly #clock: Clock;
  readonly #output: NodeJS.WriteStream;
  #ended = false;

  constructor(clock: Clock, output: NodeJS.WriteStream) {
    this.#clock = clock;
    this.#output = output;
  }

  debug(): void {}

  info(message: string): void {
    this.#entry(message);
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
    if (!this.#ended) this.#output.write(`${text}\n`);
  }

  /** Nothing is printed after the summary, so that it stays on the screen. */
  end(rows: readonly (readonly [label: string, value: string])[], farewell: string): void {
    const width = Math.max(...rows.map(([label]) => label.length));
    this.say(`\n${this.#styled("bold", "Summary")}, as measured in the simulator`);
    for (const [label, value] of rows) this.say(`  ${label.padEnd(width)}  ${value}`);
    this.say(`\n${farewell}`);
    this.#ended = true;
  }

  #entry(text: string): void {
    this.say(`${this.#styled("dim", new Date(this.#clock.now()).toISOString().slice(11, 19))}  ${text}`);
  }

  #styled(style: Style, text: string): string {
    return this.#output.isTTY && this.#output.hasColors() ? styleText(style, text) : text;
  }
}
