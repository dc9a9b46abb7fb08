// The page after nodes have gone, some empty and some by evictions. It shares the browser of page.test.ts.
import assert from "node:assert/strict";
import { startController } from "../../src/demo/autopilot.ts";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { silentLog } from "../../src/ports/log.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { settings } from "../support/settings.ts";
import { NOON_MS, served } from "./served.ts";

export async function afterAShrink(t, { page, sees, texts }) {
  const sim = new Simulation({ startMs: NOON_MS, groups: [{ name: "a", cpu: 4, max: 10, pricePerHour: 0.5 }] });
  const board = startController(sim, silentLog, { settings: settings(), scanIntervalMs: MINUTE_MS });
  const filler = sim.deploy("filler", { replicas: 6, cpu: 3 });
  await sim.run(5 * MINUTE_MS);
  sim.deploy("web", { replicas: 3, cpu: 0.5 });
  await sim.run(5 * MINUTE_MS);
  filler.scale(0);
  await sim.run(15 * MINUTE_MS);
  await page.goto((await served(t, { board })).url);

  await t.test("a search finds the whole story of a node that has gone", async () => {
    const { nodes, pods } = board.decisions.latest.find(({ kind, pods }) => kind === "drain" && pods.length > 0);
    await page.fill("#search", nodes[0]);
    await sees("#story", /Gone since 5 Jan 12:2\d.*That saves \$0\.50 an hour/s);
    await sees("#story .events", /Bought by Bellows.*was ready for pods.*evicted by Bellows.* moved to .*It left/);
    await page.locator("#story a", { hasText: pods[0] }).first().click();
    await sees("#story .events", `Evicted from ${nodes[0]} by Bellows`);
  });

  await t.test("only removals for like reasons are folded", async () => {
    await page.fill("#search", "12:20");
    await sees("#results", "decisions");
    for (const fold of await page.locator("#decisions summary:visible").all()) await fold.click();
    await sees("#decisions .others", "Removing");
    const runs = (await texts("#decisions .event")).filter((text) => text.includes("Removing"));
    const reasonsIn = (text) => [...new Set(text.match(/because it is \w+/g))].join();
    assert.deepEqual(new Set(runs.map(reasonsIn)), new Set(["because it is empty", "because it is underused"]));
    assert.ok((await texts("#decisions time")).every((time) => time.startsWith("12:20")));
  });
}
