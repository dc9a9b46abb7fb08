/** `bellows demo`: the real controller on a simulated cluster. It reads no kubeconfig and calls no cloud. */

import { startController } from "../../demo/autopilot.ts";
import { DAY_MS, Day } from "../../demo/day.ts";
import { openShop } from "../../demo/shop.ts";
import { Tally } from "../../demo/tally.ts";
import { Transcript } from "../../demo/transcript.ts";
import { DecisionLog } from "../../report/decisions.ts";
import { parseFlags } from "../flags/parse.ts";
import { settingsFrom } from "../settings.ts";

export async function run(args: string[]): Promise<number> {
  const flags = parseFlags(args);
  const settings = settingsFrom(flags);
  const shop = openShop();
  const { sim } = shop;
  const transcript = new Transcript(sim.clock, process.stdout);
  const tally = new Tally(sim);
  new Day(shop, (story) => transcript.story(story));
  const observer = new DecisionLog(transcript, sim.clock);
  startController(sim, { log: transcript, observer, settings: () => settings, scanIntervalMs: flags["scan-interval"] });
  transcript.say("Bellows scales a simulated shop for a day. No real cluster or cloud is touched.\n");
  await sim.run(DAY_MS);
  transcript.end(tally.rows(), "For a real cluster, see bellows --help.");
  return 0;
}
