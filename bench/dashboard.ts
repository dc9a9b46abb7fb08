// What the dashboard costs at 5,000 nodes and 20,000 pending pods: node --import tsx bench/dashboard.ts [PICTURE.png]
// The times are CPU times, so they hold up on a busy machine.
import { gzipSync } from "node:zlib";
import { Board } from "../src/report/dashboard/board.ts";
import { serveDashboard } from "../src/report/dashboard/server.ts";
import { atMax, BUDGETED, BUSY, groupStatus, noGroup, pass } from "../test/report/passes.ts";
import { launchBrowser } from "../test/support/browser.ts";
import { cluster, node, pod, pods } from "../test/support/facts.ts";
import { findTool } from "../test/support/tools.ts";
import { until } from "../test/support/wait.ts";

const [NODES, GROUPS, PENDING, WORKLOADS, ROUNDS] = [5000, 10, 20_000, 200, 9];
const range = (count) => Array.from({ length: count }, (_, i) => i);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

const names = range(NODES).map((i) => `ip-10-0-${i >> 8}-${i & 255}.eu-west-1.compute.internal`);
const waiting = range(WORKLOADS).map((i) => ({
  pods: pods(PENDING / WORKLOADS, `service-${i}-7d9f8c6b5d`, { namespace: "shop" }),
  reason: noGroup(atMax(`group-${i % GROUPS}`)),
}));

/** From one round to the next, the load of a tenth of the nodes changes. */
function passOf(round) {
  const loadOf = (i) => (i % 40 === 7 ? 0.2 : 0.5 + ((i * 37 + (i % 10 === 0 ? round : 0)) % 50) / 100);
  const verdictOf = (i) => ({
    group: `group-${Math.floor((i * GROUPS) / NODES)}`,
    state: "ready",
    pricePerHour: 0.2,
    reason: loadOf(i) < 0.5 ? BUDGETED : { ...BUSY, utilization: loadOf(i) },
  });
  const size = { group: { max: NODES / GROUPS, target: NODES / GROUPS } };
  const { plan, snapshot, ...rest } = pass(round * 10_000, {
    pods: waiting,
    groups: range(GROUPS).map((i) => groupStatus(`group-${i}`, size)),
  });
  const facts = {
    nodes: names.map((name) => node(name, { cpu: 4 })),
    pods: names.map((name, i) => pod(`load-${i}`, { node: name, cpu: 4 * loadOf(i) })),
  };
  const nodes = new Map(names.map((name, i) => [name, verdictOf(i)]));
  return { ...rest, plan: { ...plan, nodes }, snapshot: { ...snapshot, cluster: cluster(facts) } };
}

function cpuMs(work) {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

const board = new Board({ now: () => 0 }, "benchmark");
const first = passOf(0);
const passMs = cpuMs(() => range(1000).forEach(() => board.passed(first))) / 1000;
const viewMs = median(range(ROUNDS).map(() => cpuMs(() => JSON.stringify(board.state()))));
console.log(`A pass, unwatched: ${passMs.toFixed(3)} ms\nA view: ${viewMs.toFixed(0)} ms`);
console.log(`On the wire: ${(gzipSync(JSON.stringify(board.state()), { level: 1 }).length / 1000).toFixed(0)} kB`);

const stop = new AbortController();
const url = await serveDashboard(board, { address: { host: "127.0.0.1", port: 0 } }, stop.signal);
const browser = await launchBrowser(await findTool("chromium"));
const page = await browser.newPage({ viewport: { width: 1600, height: 900 } });
const devtools = await page.context().newCDPSession(page);
await devtools.send("Performance.enable", { timeDomain: "threadTicks" });

async function pageMs(work) {
  const read = async () =>
    (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
  const before = await read();
  await work();
  await page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
  return Math.round(((await read()) - before) * 1000);
}

const shows = (text) =>
  until(
    text,
    () => page.evaluate(`document.getElementById("decisions").textContent.includes("${text}")`),
    120_000,
    200,
  );
console.log(`First drawing: ${await pageMs(() => page.goto(url).then(() => shows("Nothing")))} ms`);
const updatesMs = [];
for (const round of range(5)) {
  board.passed(passOf(round + 1));
  board.note("info", `Round ${round}`);
  updatesMs.push(await pageMs(() => shows(`Round ${round}`)));
}
console.log(`An update: ${median(updatesMs)} ms`);
if (process.argv[2]) await page.screenshot({ path: process.argv[2] });
await page.keyboard.press("/");
const keysMs = [];
for (const key of "service-19") keysMs.push(await pageMs(() => page.keyboard.press(key)));
console.log(`A key in the search: ${median(keysMs)} ms, at worst ${Math.max(...keysMs)} ms`);
await browser.close();
stop.abort();
