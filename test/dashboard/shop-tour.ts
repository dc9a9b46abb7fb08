// What a new user does on the demo's page, with the real controller behind it. It shares the browser of page.test.ts.
import assert from "node:assert/strict";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { settingsFrom } from "../../src/cli/settings.ts";
import { startController } from "../../src/demo/autopilot.ts";
import { Day } from "../../src/demo/day.ts";
import { openShop } from "../../src/demo/shop.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/model/duration.ts";
import { silentLog } from "../../src/ports/log.ts";
import { served } from "./served.ts";

export async function inTheShop(t, { page, sees, count, texts, type }, phone) {
  const shop = openShop();
  const { sim } = shop;
  const board = startController(sim, silentLog, {
    settings: settingsFrom(parseFlags([])),
    scanIntervalMs: 5 * MINUTE_MS,
  });
  const day = new Day(shop, (story) => board.note("story", story));
  const { url, stop } = await served(t, { board });
  const search = (text) => page.fill("#search", text);
  // The page's clock moves only with news, and the page may have asked for the last of it before the run ended.
  async function play(ms) {
    await sim.run(ms);
    board.passed(board.pass);
  }
  await play(3 * HOUR_MS);
  await page.goto(url);

  await t.test("each press of Left in a chart goes back, and End returns to now", async () => {
    await sees("#clock", "Mon 5 Jan 2026 · 09:00:00 UTC");
    await page.focus(".nodes .plot");
    for (const time of ["08:59:00", "08:58:00", "08:57:00"]) {
      await type("ArrowLeft");
      await sees(".nodes .reading", time);
    }
    await type("End");
    await sees(".nodes .reading", "peak");
  });

  await play(2.5 * HOUR_MS);

  await t.test("a tile tells its pods, price, age, purchase and cure, until another is clicked", async () => {
    await sees("#clock", "11:30:00");
    await page.getByRole("option", { name: "highmem-2" }).click();
    await sees("#story .pods", "ml/notebook-0");
    await page.hover("#groups .busy");
    await play(MINUTE_MS);
    await sees("#clock", "11:31:00");
    await page.reload();
    await sees("#story dl", /\$0\.504 an hour.*3h\d+m, since 5 Jan 08:0/);
    await sees("#story .events", /Bought by Bellows.* for pod ml\/notebook-0/);
    await sees("#story .why", /remove the annotation.*kubectl annotate/);
    await page.click("#groups .busy");
    await sees("#story-name", "general-0");
    await sees("#story .why", "above the threshold");
    assert.equal(await page.textContent("#story .cure"), "");
    await page.goBack();
    await sees("#story-name", "highmem-2");
  });

  await t.test("a search finds the purchase for a pod that its line only counts", async () => {
    await search("web-90");
    await sees("#decisions .event", /09:30:0.*and \d\d more.*Among them: shop\/web-90/);
    await sees("#story .events", "That is the new node that it waited for");
  });

  await t.test(
    "a search takes states and kubectl's names, puts exact matches first, and outlasts a reload",
    async () => {
      await search("pending");
      assert.deepEqual(await texts("#causes .names"), ["ml/train-2"]);
      await search("pod/train-2");
      await sees("#story .why", "raise the maximum of gpu");
      await search("spot-1");
      await page.reload();
      await sees("#story-name", /^spot-1$/);
      assert.equal(await page.inputValue("#search"), "spot-1");
      assert.deepEqual((await texts(".found :first-child")).slice(0, 2), ["spot-1", "spot-10"]);
      await search("");
    },
  );

  await t.test("the cost by namespace sums to the cost an hour", async () => {
    const cents = (text) => Math.round(100 * text.slice(1));
    const parts = (await texts("#bill li > :last-child")).map(cents);
    assert.deepEqual((await texts("#bill a")).sort(), ["data", "kube-system", "ml", "shop"]);
    assert.equal(
      parts.reduce((sum, part) => sum + part),
      cents(await page.textContent(".perHour strong")),
    );
    await page.click("#bill a:text('ml')");
    await sees("#results", "ml/notebook-0");
  });

  await t.test("an unready node tells since when, and what comes next", async () => {
    day.breakNode();
    await play(MINUTE_MS);
    await page.goto(url);
    await page.click("#groups .unready");
    await sees("#story .why", /unready since 5 Jan 11:3\d.*Kubernetes evicts the pods/);
    await play(10 * MINUTE_MS);
    await sees("#story .why", /unready since 5 Jan 11:3\d.*it is removed in \d+m/);
  });

  await t.test("a second stock-out tells of no encoders", async () => {
    day.stockOut();
    day.stockOut();
    await sees("#decisions", "stay out of stock for another 45m");
    assert.equal(await count("#decisions .story:has-text('encoders')"), 1);
  });

  await play(19 * HOUR_MS);

  await t.test("a second day has dates", async () => {
    await sees("#clock", "Tue 6 Jan 2026");
    await sees(".nodes footer", /^5 Jan 06:42.*6 Jan 06:42$/);
    await search("growing");
    await sees("#decisions", /^Tue 6 Jan 2026.*Mon 5 Jan 2026/);
    await page.goto("about:blank");
  });

  await t.test("on a phone, a tap reads a chart, and a result, a story and the notice are in view", async () => {
    const { page, sees, isInView } = phone;
    await page.goto(url);
    await sees("#clock", "Tue");
    const { width } = await page.locator(".pending .plot").boundingBox();
    // 09:30 is 2h48m into the chart. A finger is a little off, and still finds the peak.
    await page.tap(".pending .plot", { position: { x: (width * 2.8) / 24 + 3, y: 20 } });
    const peak = Math.max(...board.history.samples.map(({ pending }) => pending));
    await sees(".pending .reading", new RegExp(`09:30:\\d\\d · ${peak} pods`));
    await sees("#decisions .event:nth-child(2)", /^09:30:0\dGrowing spot/);
    await page.tap("#now");

    await page.locator("#groups .tile").last().tap();
    await sees("#story", "Price");
    assert.ok(await isInView("#story dl"));
    assert.ok(await isInView('.tile[aria-selected="true"]'));
    await page.tap("#story .close");
    await page.fill("#search", "web-90");
    await sees("#story", "What happened");
    assert.ok(await isInView("#story-name"));
    await page.fill("#search", "stock-out");
    await sees("#results", "decision");
    assert.ok(await isInView("#decisions .event", "Stock-out"));
    await page.fill("#search", "");
    await page.locator("#decisions").scrollIntoViewIfNeeded();
    stop();
    assert.ok(await isInView("#offline .fault", "does not answer"));
  });
}
