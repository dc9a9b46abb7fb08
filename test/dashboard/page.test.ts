import assert from "node:assert/strict";
import { test } from "node:test";
import { Archive } from "../../src/history/archive.ts";
import { RecentRecords } from "../../src/history/recent-records.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/model/duration.ts";
import { SURPLUS_TAINT } from "../../src/model/steering.ts";
import { Board } from "../../src/report/dashboard/board.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { record, scratch } from "../history/support.ts";
import { atMax, BUDGETED, BUSY, groupStatus, noGroup, pass, STOCK_OUT, wrongPool } from "../report/passes.ts";
import { browserOrSkip } from "../support/browser.ts";
import { pod, pods } from "../support/facts.ts";
import { autoscale, nodeNames } from "../support/simulated.ts";
import { NOON_MS, served } from "./served.ts";
import { inTheShop } from "./shop-tour.ts";
import { afterAShrink } from "./shrink-tour.ts";
import { visitor } from "./visitor.ts";

const DESK = { width: 1400, height: 800 };
const MARKUP = `<img src=x onerror="document.title='run'"></script><b>&amp;`;

const busyNodes = (count) => Object.fromEntries(Array.from({ length: count }, (_, i) => [`n${i}`, BUSY]));

const ordinary = (nodeCount = 3, podCount = 5) =>
  pass(NOON_MS, {
    nodes: { ...busyNodes(nodeCount - 1), held: BUDGETED },
    pods: [{ pods: pods(podCount, "api", { namespace: "shop" }), reason: noGroup(atMax("a")) }],
  });

test("the page in Chromium", async (t) => {
  const browser = await browserOrSkip(t);
  if (!browser) return;
  const desk = await visitor(browser, { viewport: DESK });
  const phone = await visitor(browser, { viewport: { width: 390, height: 700 }, hasTouch: true, isMobile: true });
  const { page, sees, count, texts, type, focused } = desk;
  async function open(t, first, options) {
    const dashboard = await served(t, options);
    if (first) dashboard.board.passed(first);
    await page.goto(dashboard.url);
    await page
      .locator(first ? "#groups .tile" : "#faults .fault")
      .first()
      .waitFor();
    return dashboard;
  }

  await t.test("follows a replica from standing by, through its passes, to its end", async (t) => {
    const { board, stop } = await open(t);
    await sees("#verdict", "Standing by");
    board.passed(ordinary());
    board.note("grow", "Growing a from 2 to 3.");
    await sees("#decisions", "Growing a from 2 to 3.");
    await sees("#verdict", "5 pods stuck");
    await sees("#pod-causes", "raise the maximum of a");
    await sees("#node-causes", "PodDisruptionBudget shop/api");
    assert.deepEqual(await page.locator(".figure strong").allTextContents(), ["3", "5", "$0.75"]);
    assert.deepEqual(
      [await count("#groups .tile"), await count("#groups .held"), await count("#buttons *")],
      [3, 1, 0],
    );
    stop();
    await sees(".fault", "does not answer");
  });

  await t.test("shows a roll's progress beside its group", async (t) => {
    const roll = { outdated: 2, replacing: 1, upToDate: 1 };
    await open(t, pass(NOON_MS, { nodes: busyNodes(3), groups: [groupStatus("a", { roll })] }));
    await sees("#groups header", "Replacing outdated nodes: 1 of 3 nodes up to date, 1 being replaced");
  });

  await t.test("finds a surplus node, and tells since when and why", async (t) => {
    const taints = [{ ...SURPLUS_TAINT, value: String((NOON_MS - 5 * MINUTE_MS) / 1000) }];
    await open(t, pass(NOON_MS, { nodes: busyNodes(1), taints }));
    await page.fill("#search", "surplus");
    await page.click("#groups .surplus:not(.dimmed)");
    await sees("#story", /It is surplus: while pods come and go.*Surplus5m, since 5 Jan 11:55/s);
  });

  await t.test("reads a peak that lasted less than a second", async (t) => {
    const board = new Board({ now: () => NOON_MS + MINUTE_MS }, "test");
    for (const [ms, count] of [
      [0, 1],
      [30_100, 9],
      [30_200, 2],
    ])
      board.passed(pass(NOON_MS + ms, { nodes: busyNodes(count) }));
    await open(t, board.pass, { board });
    await page.click(".nodes .plot");
    await page.hover("#clock");
    await sees(".nodes .reading", "12:00:31 · 9 nodes");
  });

  await t.test("shows hostile names and messages as text", async (t) => {
    const hostile = pass(NOON_MS, {
      nodes: { [MARKUP]: { kind: "group-held", why: MARKUP }, constructor: BUSY },
      groups: [groupStatus(MARKUP, { group: { error: MARKUP } }), groupStatus("__proto__")],
      pods: [{ pods: [pod(MARKUP)], reason: noGroup(atMax(MARKUP)) }],
    });
    const { board } = await open(t, hostile);
    board.note(MARKUP, MARKUP);
    await page.click("#groups .held");
    for (const where of [
      "h3",
      ".trouble",
      ".fault",
      "#pod-causes .names",
      "#node-causes p",
      "#decisions",
      "#node-detail",
      "#verdict",
      "#story-name",
      "#story .why",
    ]) {
      await page.locator(where, { hasText: MARKUP }).first().waitFor({ state: "attached" });
    }
    await page.fill("#search", MARKUP);
    await page.reload();
    await sees("#results", "1 waiting pod");
    assert.equal(await page.inputValue("#search"), MARKUP);
    assert.equal(await count("body b, main img, body script"), 0);
    assert.match(await page.title(), /Bellows$/);
  });

  await t.test("works by keyboard, and an update takes no focus away", async (t) => {
    let presses = 0;
    const buttons = [{ name: "go", label: () => `Pressed ${presses}`, press: () => presses++ }];
    const { board } = await open(t, ordinary(), { buttons });
    await type("Tab", "Enter");
    await sees("#buttons", "Pressed 1");
    await page.focus(".nodes .plot");
    await type("Home");
    await sees(".nodes .reading", "12:00:00 · 3 nodes");
    await type("Escape", "Tab", "Tab", "Tab", "Tab", "ArrowRight", "ArrowRight");
    await sees("#story-name", "n1");
    board.passed(ordinary(4));
    await sees(".nodes strong", "4");
    await type("End", "Enter");
    await sees("#story :focus", "PodDisruptionBudget");
    await type("Escape");
    assert.equal(await count(".tiles:focus"), 1);
    await type("/", "n", "2");
    assert.deepEqual(await texts("#causes .names"), ["n2"]);
  });

  await t.test("keeps the focus on a button that shows more, also while its list changes", async (t) => {
    const waiting = pods(23, "api", { namespace: "shop" });
    const misses = noGroup(atMax("a"), wrongPool("b"));
    const passWith = (some) => pass(NOON_MS, { nodes: busyNodes(1), pods: [{ pods: some, reason: misses }] });
    const { board } = await open(t, passWith(waiting));
    await page.getByText("+21 more").press("Enter");
    assert.deepEqual([await focused(), await count("#pod-causes .names a")], ["show fewer", 23]);
    board.passed(passWith(waiting.slice(1)));
    await sees("#verdict", "22 pods stuck");
    assert.equal(await focused(), "show fewer");
    await type("Tab", "Enter");
    assert.equal(await focused(), "less");
    board.passed(pass(NOON_MS, { nodes: busyNodes(1) }));
    await sees("#pod-causes:focus", "No pod is waiting.");
  });

  await t.test("names each trouble in the headline, and links to it", async (t) => {
    const troubled = pass(NOON_MS, {
      nodes: busyNodes(8),
      pods: [{ pods: pods(87, "api"), reason: { kind: "gated" } }],
      groups: [groupStatus("a"), groupStatus("spot", { backoff: { untilMs: NOON_MS + 60_000, failure: STOCK_OUT } })],
    });
    for (const name of ["n0", "n1"]) troubled.plan.nodes.get(name).state = "unready";
    await open(t, troubled);
    assert.deepEqual(await texts("#verdict a"), ["2 nodes unready", "spot is out of stock", "87 pods blocked"]);
    await page.getByRole("link", { name: "2 nodes unready" }).click();
    assert.deepEqual(await texts("#causes .names a"), ["n0", "n1"]);
    await sees("#node-causes", /unready since 5 Jan 12:00 or earlier.*Bellows removes it 20m after/);
    assert.doesNotMatch(await page.textContent("#node-causes"), /threshold/);
    await page.getByRole("link", { name: "87 pods blocked" }).click();
    await sees("#pod-causes", "remove its schedulingGates");
    await page.getByRole("link", { name: "spot is out of stock" }).click();
    await sees("#story", "add a group with another machine type or zone");
  });

  await t.test("disables its buttons while it is offline", async (t) => {
    const { stop } = await open(t, ordinary(), { buttons: [{ name: "go", label: () => "Go", press() {} }] });
    assert.ok(await page.isEnabled("#buttons button"));
    stop();
    await sees("#verdict", "Offline");
    assert.ok(await page.isDisabled("#buttons button"));
    await page.click("#groups .held");
    await sees("#story", "does not answer");
  });

  await inTheShop(t, desk, phone);
  await afterAShrink(t, desk);

  await t.test("reaches back before a restart, through the history's directory", async (t) => {
    const directory = await scratch(t);
    const sim = new Simulation({ startMs: NOON_MS, groups: [{ name: "a", cpu: 4, size: 1, pricePerHour: 0.5 }] });
    const earlier = record(sim, directory, ["--scan-interval=1m"]);
    const web = sim.deploy("web", { replicas: 2, cpu: 3 });
    await earlier.run(10 * MINUTE_MS);
    web.scale(1);
    await earlier.run(20 * MINUTE_MS);
    await earlier.stop();
    const gone = ["a-0", "a-1"].find((name) => !nodeNames(sim).includes(name));
    await sim.run(48 * HOUR_MS);
    const board = new Board(sim.clock, "test", new Archive(new RecentRecords(), sim.clock, directory));
    autoscale(sim, [], { onPass: (each) => board.passed(each) });
    await sim.run(MINUTE_MS);

    const { url } = await served(t, { board });
    await page.goto(`${url}?span=7d`);
    await sees(".nodes footer", /^5 Jan 12:00.*7 Jan 12:31$/);
    await page.fill("#at", "2026-01-06T03:00");
    await sees(".nodes .reading", "not recorded");
    await page.selectOption("#span", "1h");
    await page.fill("#at", "2026-01-05T12:05");
    await sees(".nodes .reading", "12:05:00 · 2 nodes");
    await sees(".nodes footer", /^5 Jan 12:00.*5 Jan 13:00$/);
    await sees("#decisions", "Growing a from 1 to 2");
    await page.click("#now");
    await page.fill("#search", "12:20 5 jan");
    await sees("#decisions", `Removing ${gone}`);
    await page.fill("#search", gone);
    await page.locator("#results a", { hasText: /node/ }).first().click();
    await sees("#story", "Bellows removed it, because it is empty. That saves $0.50 an hour.");
  });

  await t.test("has a light and a dark look, and fits a narrow screen", async (t) => {
    const long = "x".repeat(253);
    await open(t, pass(NOON_MS, { nodes: { [long]: BUDGETED }, groups: [groupStatus(long)] }));
    const brightness = async (colorScheme) => {
      await page.emulateMedia({ colorScheme });
      return Number(/\d+/.exec(await page.evaluate("getComputedStyle(document.body).backgroundColor")));
    };
    assert.ok((await brightness("light")) > 200 && (await brightness("dark")) < 50);
    await page.setViewportSize({ width: 320, height: 640 });
    const tooWide =
      "[...document.querySelectorAll('html, .panel, .scrolls')].filter((e) => e.scrollWidth > e.clientWidth).length";
    assert.equal(await page.evaluate(tooWide), 0);
    await page.setViewportSize(DESK);
  });

  await t.test("draws 5,000 nodes, and finds any of 20,000 pods without drawing them all", async (t) => {
    await open(t, ordinary(5000, 20_000));
    assert.equal(await count("#groups .tile"), 5000);
    assert.ok((await count("#causes *")) < 100);
    await page.fill("#search", "MAXIMUM api-19999");
    assert.deepEqual(await texts("#causes .names"), ["shop/api-19999"]);
    await page.fill("#search", "budget");
    assert.equal(await count("#groups .tile:not(.dimmed)"), 1);
    await sees("#pod-causes", "No waiting pod matches.");
  });

  await t.test("raised no error and asked no other server for anything", () => {
    assert.deepEqual([...desk.errors, ...phone.errors], []);
    assert.deepEqual([...new Set([...desk.hosts, ...phone.hosts])], ["127.0.0.1"]);
  });
});
