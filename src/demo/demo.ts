import { HOUR_MS } from "../model/duration.ts";
import type { Board } from "../report/dashboard/board.ts";
import { type Button, serveDashboard } from "../report/dashboard/server.ts";
import type { Address } from "../report/http.ts";
import { type AutopilotOptions, startController } from "./autopilot.ts";
import { DAY_MS, Day } from "./day.ts";
import { Playback } from "./playback.ts";
import { openShop } from "./shop.ts";
import { Tally } from "./tally.ts";
import { Transcript } from "./transcript.ts";

const INTRODUCTION = "Bellows scales a simulated shop for a day. No real cluster or cloud is touched.";
const NEXT_STEP = "For a real cluster, see `bellows --help`.";
const REFRESH_MS = 250;

export interface DemoOptions extends AutopilotOptions {
  readonly output: NodeJS.WriteStream;
}

/** A day in a simulated cluster, told on the output and on a board. */
export class Demo {
  readonly #shop = openShop();
  readonly #tally = new Tally(this.#shop.sim);
  readonly #playback = new Playback(this.#shop.sim);
  readonly #board: Board;
  readonly #day = new Day(this.#shop, (story) => this.#tell(story));
  readonly #transcript: Transcript;

  constructor({ output, ...options }: DemoOptions) {
    const { sim } = this.#shop;
    this.#transcript = new Transcript(sim.clock, output);
    this.#board = startController(sim, this.#transcript, options);
  }

  /** As fast as it goes, with no page. */
  async runThrough(): Promise<void> {
    this.#transcript.say(`${INTRODUCTION}\n`);
    await this.#shop.sim.run(DAY_MS);
    this.#transcript.end(this.#tally.rows(), `On a terminal, this plays slowly and serves a dashboard. ${NEXT_STEP}`);
  }

  /** At a pace that one can watch, with the page, until the signal aborts. */
  async show(address: Address, stop: AbortSignal): Promise<void> {
    const url = await serveDashboard(this.#board, { address, buttons: this.#buttons(), refreshMs: REFRESH_MS }, stop);
    const invitation = `Dashboard: ${url}  (Ctrl-C stops)`;
    this.#transcript.say(INTRODUCTION);
    this.#transcript.keepInSight(invitation);
    await this.#playback.play(DAY_MS, stop);
    this.#transcript.end(
      this.#tally.rows(),
      stop.aborted ? NEXT_STEP : `${NEXT_STEP} The page plays on.\n${invitation}`,
    );
    while (!stop.aborted) {
      // The tally has had its say, and the journal would grow for ever.
      this.#shop.sim.journal.entries.length = 0;
      await this.#playback.play(HOUR_MS, stop);
    }
  }

  #tell(story: string): void {
    this.#transcript.story(story);
    this.#board.note("story", story);
    this.#playback.slowDown();
  }

  #buttons(): Button[] {
    const playback = this.#playback;
    const cause = (incident: () => void) => (): void => {
      playback.paused = false;
      this.#shop.sim.clock.after(0, incident);
    };
    return [
      { name: "spike", label: () => "Cause a spike", press: cause(() => this.#day.spike()) },
      { name: "stock-out", label: () => "Cause a stock-out", press: cause(() => this.#day.stockOut()) },
      { name: "failure", label: () => "Break a node", press: cause(() => this.#day.breakNode()) },
      {
        name: "pause",
        label: () => (playback.paused ? "Resume" : "Pause"),
        press: () => void (playback.paused = !playback.paused),
      },
    ];
  }
}
