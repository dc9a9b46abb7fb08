import assert from "node:assert/strict";
import { test } from "node:test";
import { atMax, BUDGETED, BUSY, groupStatus, noGroup, pass } from "../report/passes.ts";
import { browserOrSkip } from "../support/browser.ts";
import { pod, pods } from "../support/facts.ts";
import { NOON_MS, served } from "./served.ts";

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
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 } });
  page.setDefaultTimeout(90_000);
  const [errors, requests] = [[], []];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && errors.push(message.text()));
  page.on("request", (request) => requests.push(request.url()));

  const sees = (where, text) => page.locator(where, { hasText: text }).first().waitFor();
  const count = (selector) => page.locator(selector).count();
  async function open(t, first, options) {
    const dashboard = await served(t, options);
    if (first) dashboard.board.passed(first);
    await page.goto(dashboard.url);
    await page
      .locator(first ? "#groups .tile" : ".fault")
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

  await t.test("shows hostile names and messages as text", async (t) => {
    const hostile = pass(NOON_MS, {
      nodes: { [MARKUP]: { kind: "group-held", why: MARKUP }, constructor: BUSY },
      groups: [groupStatus(MARKUP, { group: { error: MARKUP } }), groupStatus("__proto__")],
      pods: [{ pods: [pod(MARKUP)], reason: noGroup(atMax(MARKUP)) }],
    });
    const { board } = await open(t, hostile);
    board.note(MARKUP, MARKUP);
    await page.hover("#groups .held");
    for (const where of [
      "h3",
      ".trouble",
      ".fault",
      "#pod-causes .names",
      "#node-causes p",
      "#decisions",
      "#node-detail",
    ]) {
      await sees(where, MARKUP);
    }
    assert.equal(await count("body b, main img, body script"), 0);
    assert.match(await page.title(), /Bellows$/);
  });

  await t.test("works by keyboard, and an update takes no focus away", async (t) => {
    let presses = 0;
    const buttons = [{ name: "go", label: () => `Pressed ${presses}`, press: () => presses++ }];
    const { board } = await open(t, ordinary(), { buttons });
    const type = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await type("Tab", "Enter");
    await sees("#buttons", "Pressed 1");
    await type("Tab", "Tab", "Home");
    await sees(".nodes .reading", "12:00:00 · 3 nodes");
    await type("Tab", "Tab", "Tab", "ArrowRight");
    await sees("#node-detail strong", "n1");
    board.passed(ordinary(4));
    await sees(".nodes strong", "4");
    await type("End");
    await sees("#node-detail", "PodDisruptionBudget");
    await type("/", "n", "2");
    assert.deepEqual(await page.locator(".names").allTextContents(), ["n2"]);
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
    await page.setViewportSize({ width: 1400, height: 800 });
  });

  await t.test("draws 5,000 nodes, and finds any of 20,000 pods without drawing them all", async (t) => {
    await open(t, ordinary(5000, 20_000));
    assert.equal(await count("#groups .tile"), 5000);
    assert.ok((await count("#causes *")) < 100);
    await page.fill("#search", "MAXIMUM api-19999");
    assert.deepEqual(await page.locator(".names").allTextContents(), ["shop/api-19999"]);
    await page.fill("#search", "budget");
    assert.equal(await count("#groups .tile:not(.dimmed)"), 1);
    await sees("#pod-causes", "No pod matches.");
  });

  await t.test("raised no error and asked no other server for anything", () => {
    assert.deepEqual(errors, []);
    assert.deepEqual([...new Set(requests.map((url) => new URL(url).hostname))], ["127.0.0.1"]);
  });
});
