import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { openHistory } from "../../src/history/reader.ts";
import { showStatement, statementOf } from "../../src/inspect/cost.ts";
import { BILLED_KINDS, spendingIn } from "../../src/inspect/spending.ts";
import { csvOf } from "../../src/inspect/views/csv.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/model/duration.ts";
import { byWorkload } from "../../src/report/cost/bill.ts";
import { MetricsReporter } from "../../src/report/metrics/reporter.ts";
import { Simulation } from "../../src/simulator/simulation.ts";
import { record, scratch } from "../history/support.ts";
import { BUSY, pass } from "../report/passes.ts";
import { pods } from "../support/facts.ts";
import { answerOf, askSample, quietly, textOf } from "./sample.ts";

const sum = (values) => values.reduce((total, value) => total + value, 0);
const perHourOf = ({ rows }) => Object.fromEntries(rows.map(({ name, perHour }) => [name, Number(perHour.toFixed(3))]));

describe("cost of the present", () => {
  test("sums to the bill that plan shows", async () => {
    const [cost, plan] = [await askSample("cost", "-ojson"), await askSample("plan", "-ojson")].map(JSON.parse);
    assert.deepEqual(perHourOf(cost), { shop: 0.666, tools: 0.008, "(idle)": 1.162 });
    assert.equal(cost.total.perHour, Number(plan.bill.now.perHour.toFixed(6)));
  });

  test("of one namespace is by workload, beside the rest", async () => {
    assert.deepEqual(perHourOf(JSON.parse(await askSample("cost", "-n", "shop", "-o=json"))), {
      "shop/replicaset/index": 0.516,
      "shop/deployment/web": 0.15,
      "(other namespaces)": 0.008,
      "(idle)": 1.162,
    });
  });

  test("as CSV has a row for each label value, and none for the total", async () => {
    const lines = (await askSample("cost", "--by=label:app", "-o", "csv")).split("\r\n");
    assert.deepEqual(lines.slice(0, 3), [
      "kind,name,pods,dollars_per_hour,dollars_per_month",
      '"pods","index-0",1,0.516,376.68',
      '"pods","web",4,0.15,109.5',
    ]);
    assert.match(lines.at(-2), /^"idle"/);
  });

  for (const [args, message] of [
    [["--by=team"], /--by: "team" is not namespace, workload, pod or label:KEY/],
    [["-n", "sho"], /there is no namespace sho; there are shop/],
    [["--since=1h"], /need the DIR of a history/],
    [["--since=2026-02-30"], /--since: "2026-02-30" is not like 24h/],
    [["--until=2026-02-03T08:00"], /--until: .* is not like/],
    [["dir"], /--from: a history holds its own cluster/],
  ]) {
    test(`refuses ${args.join(" ")}`, () => assert.rejects(askSample("cost", ...args), message));
  }
});

test("the printed cents sum to the printed total, also where rows are folded", () => {
  const charges = Array.from({ length: 70 }, (_, i) => ({ name: `n${i}`, perHour: 1 / (3 + i) / 7, pods: 1 }));
  const text = textOf(showStatement, statementOf({ charges, idlePerHour: 1 / 3, upcomingPerHour: 1 / 7 }, "namespace"));
  const rows = [...text.matchAll(/\$([\d.]+) +\$([\d.]+)/g)].map((row) =>
    row.slice(1).map((cell) => Number(cell.replace(".", ""))),
  );
  const total = rows.pop();
  assert.deepEqual([sum(rows.map(([hour]) => hour)), sum(rows.map(([, month]) => month))], total);
  assert.match(text, /\(20 more\) +20 .*\n +\(idle\).*\n +\(upcoming\).*\n +Total +70 /);
});

test("a share is of the exact amounts, also when they come to a few cents", () => {
  const bill = { charges: [{ name: "shop", perHour: 0.3, pods: 1 }], idlePerHour: 0.7, upcomingPerHour: 0 };
  const text = textOf(showStatement, statementOf(bill, "namespace", { from: "a", to: "b", hours: 0.02 }));
  assert.deepEqual(text.match(/[\d.]+%/g), ["30%", "70%", "100%"]);
});

test("a name stays text in a spreadsheet", () => {
  const cellOf = (name) => csvOf([], [[name]]).trim();
  for (const name of ["=1+1", "+1", "-x", "@a", "007", "1e5", "1.10", "2026-01", "mar-1", "true", "'a"])
    assert.equal(cellOf(name), `"'${name}"`);
  for (const name of ["shop", "3scale", "may", "a,b"]) assert.equal(cellOf(name), `"${name}"`);
  assert.equal(cellOf('a"\n=b'), '"a""\\u000a=b"');
});

test("the metric is off unless asked for, names a hundred, and sums to the bill", () => {
  const latest = pass(0, { nodes: { n: BUSY } });
  for (const pod of pods(150, "p", (i) => ({ node: "n", cpu: 0.02, namespace: `team-${i}` })))
    latest.snapshot.cluster.put("pods", pod);
  const valuesWith = (costBy) => {
    const metrics = new MetricsReporter({ clock: { now: () => 0 }, version: "1", provider: "aws", costBy });
    metrics.passed(latest);
    return [...metrics.text().matchAll(/^bellows_allocated_dollars_per_hour\{by="namespace",name=.* (.+)$/gm)].map(
      ([, value]) => Number(value),
    );
  };
  assert.deepEqual(valuesWith(""), []);
  assert.deepEqual([valuesWith("namespace").length, sum(valuesWith("namespace")).toFixed(9)], [103, "0.250000000"]);
});

test("cost of a history follows pods and nodes, and leaves out the time that was not recorded", async (t) => {
  const directory = await scratch(t);
  const sim = new Simulation({ groups: [{ name: "g", size: 1, min: 1, pricePerHour: 1, bootMs: 6 * MINUTE_MS }] });
  const [startMs, flags] = [sim.clock.now(), ["--scan-interval=30s", "--scale-down-enabled=false"]];
  const first = record(sim, directory, flags);
  sim.deploy("web", { replicas: 1, cpu: 2, memory: 8 });
  await first.run(HOUR_MS, 10 * MINUTE_MS);
  await first.stop();
  await sim.run(5 * HOUR_MS);
  const second = record(sim, directory, flags);
  sim.deploy("db", { replicas: 1, cpu: 3, memory: 12 });
  await second.run(HOUR_MS, 10 * MINUTE_MS);
  await second.stop();

  const spent = async (options) => {
    const { bill, period } = await spendingIn(
      await openHistory(directory, { ...options, kinds: BILLED_KINDS }),
      byWorkload,
      quietly,
    );
    const { rows, total } = statementOf(bill, "workload", period);
    const amounts = [...rows, { ...total, name: "total" }].map(({ name, dollars }) => [
      name.replace(/.*\//, ""),
      dollars,
    ]);
    return { hours: period.hours, ...Object.fromEntries(amounts) };
  };
  const near = (actual, expected) => {
    for (const [name, value] of Object.entries(expected))
      assert.ok(Math.abs(actual[name] - value) < 0.02, `${name} in ${JSON.stringify(actual)}`);
  };
  const whole = await spent({});
  near(whole, { hours: 2, web: 1, db: 0.675, total: 3 });
  near({ rest: whole["(idle)"] + whole["(upcoming)"] }, { rest: 1.325 });
  near(await spent({ fromMs: startMs + 6.5 * HOUR_MS }), { hours: 0.5, web: 0.25, db: 0.375, "(idle)": 0.375 });
  await assert.rejects(spent({ toMs: startMs - 1 }), /nothing was recorded in that time/);

  const text = await answerOf("cost", directory, `--until=${new Date(startMs + 30 * MINUTE_MS).toISOString()}`);
  assert.match(text, /with 30m recorded\n.*SPENT.*\n +default +1\.0 +\$0\.500 +\$0\.25 +50%/);
});
