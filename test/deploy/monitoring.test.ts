import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";
import { GRAFANA_DASHBOARD, GRAFANA_FILE } from "../../deploy/monitoring/grafana.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/model/duration.ts";
import { MetricsReporter } from "../../src/report/metrics/reporter.ts";
import { temporaryFolder } from "../support/processes.ts";
import { simulate } from "../support/simulated.ts";
import { toolOrSkip } from "../support/tools.ts";

const fileOf = (name) => fileURLToPath(new URL(name, GRAFANA_FILE));
const read = (name) => fs.readFileSync(fileOf(name), "utf8");
const alerts = parse(read("alerts.yaml")).groups.flatMap(({ rules }) => rules);
const panelQueries = GRAFANA_DASHBOARD.panels.flatMap(({ targets }) => targets.map(({ expr }) => expr));

/** What /metrics serves after a cluster has grown to its maximum and kept a node. */
async function scrape() {
  const onPass = (pass) => metrics.passed(pass);
  const { sim, bellows } = simulate([{ name: "a", max: 1 }], [], { onPass });
  const metrics = new MetricsReporter({ clock: sim.clock, version: "0", provider: "test", perGroup: true });
  sim.deploy("web", { replicas: 2, cpu: 3 });
  await sim.run(5 * MINUTE_MS);
  for (const activity of bellows.activities) metrics.happened(activity);
  metrics.recordCall({ operation: "list", status: "200", tookMs: HOUR_MS });
  return metrics.text();
}

test("grafana.json is up to date (run deploy/monitoring/grafana.ts if not)", () => {
  assert.deepEqual(JSON.parse(read("grafana.json")), JSON.parse(JSON.stringify(GRAFANA_DASHBOARD)));
});

test("the panels and alerts select only series that /metrics serves", async () => {
  const lines = (await scrape()).split("\n");
  const queries = [...panelQueries, ...alerts.map(({ expr }) => expr), GRAFANA_DASHBOARD.templating.list[1].query];
  for (const query of queries) {
    const selectors = [...query.matchAll(/\b((?:bellows|cluster_autoscaler|process)_\w+)(\{[^}]*\})?/g)];
    assert.ok(selectors.length > 0, query);
    for (const [selector, name, matchers = ""] of selectors) {
      const wanted = matchers.match(/\w+="[^"$]*"/g) ?? [];
      const serves = (line) => line.split(/[{ ]/)[0] === name && wanted.every((label) => line.includes(label));
      assert.ok(lines.some(serves), `nothing is served for ${selector}`);
    }
  }
});

test("the reasons that alerts name exist", () => {
  const reasons = read("../../src/model/reasons.ts");
  const named = alerts.flatMap(({ expr }) => /reason[=!]~"([^"]+)"/.exec(expr)?.[1].split("|") ?? []);
  assert.ok(named.length > 0);
  assert.deepEqual(
    named.filter((reason) => !reasons.includes(`: "${reason}"`)),
    [],
  );
});

test("every alert has a test in which it fires, and a row in the manual", () => {
  const checks = parse(read("alerts.test.yaml")).tests.flatMap((each) => each.alert_rule_test);
  for (const { alert } of alerts) {
    assert.ok(
      checks.some(({ alertname, exp_alerts }) => alertname === alert && exp_alerts.length > 0),
      alert,
    );
    assert.ok(read("../../docs/monitoring.md").includes(`| \`${alert}\``), alert);
  }
});

test("promtool passes the alerts' tests, and reads every panel's query", async (t) => {
  const promtool = await toolOrSkip(t, "promtool");
  if (!promtool) return;
  const { dir, remove } = temporaryFolder("rules");
  t.after(remove);
  const asRules = path.join(dir, "panels.json");
  const rules = panelQueries.map((expr, index) => ({ record: `panel:${index}`, expr }));
  fs.writeFileSync(asRules, JSON.stringify({ groups: [{ name: "panels", rules }] }));
  for (const args of [
    ["test", "rules", fileOf("alerts.test.yaml")],
    ["check", "rules", asRules],
  ]) {
    const { status, stdout, stderr } = spawnSync(promtool, args, { encoding: "utf8" });
    assert.equal(status, 0, stdout + stderr);
  }
});
