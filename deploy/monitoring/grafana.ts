// The source of grafana.json: node --import tsx deploy/monitoring/grafana.ts
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const GRAFANA_FILE = new URL("grafana.json", import.meta.url);

const DATASOURCE = { type: "prometheus", uid: "${datasource}" };
const GRID_COLUMNS = 24;

type Query = [expr: string, legend?: string];

interface Panel {
  readonly type: "stat" | "timeseries";
  readonly title: string;
  readonly queries: Query[];
  readonly defaults: object;
  readonly description?: string;
}

/** A selector for the chosen job. */
const of = (metric: string, ...matchers: string[]) => `${metric}{${['job="$job"', ...matchers].join(",")}}`;
const upstream = (metric: string, ...matchers: string[]) => of(`cluster_autoscaler_${metric}`, ...matchers);
const hourly = (metric: string, by = "") => `sum ${by && `by (${by}) `}(increase(${upstream(metric)}[1h]))`;
const byReason = (metric: string, ...matchers: string[]): Query => [
  `sum by (reason) (${of(metric, ...matchers)})`,
  "{{reason}}",
];
const quantile = (share: number, metric: string, by = "le") =>
  `histogram_quantile(${share}, sum by (${by}) (rate(${of(`${metric}_bucket`)}[15m])))`;
const quantiles = (metric: string): Query[] => [
  [quantile(0.5, metric), "median"],
  [quantile(0.99, metric), "99th percentile"],
];

function stat(title: string, expr: string, unit: string, alarm?: [from: number, color: string]): Panel {
  const steps = [{ value: null, color: "text" }, ...(alarm ? [{ value: alarm[0], color: alarm[1] }] : [])];
  return { type: "stat", title, queries: [[expr]], defaults: { unit, thresholds: { mode: "absolute", steps } } };
}

function graph(title: string, unit: string, queries: Query[], { stacked = false, description = "" } = {}): Panel {
  const custom = {
    lineInterpolation: "stepAfter",
    fillOpacity: stacked ? 35 : 8,
    showPoints: "never",
    stacking: { mode: stacked ? "normal" : "none" },
  };
  return { type: "timeseries", title, description, queries, defaults: { unit, min: 0, custom } };
}

const stacked = true;
const perGroup = { description: "Needs --emit-per-nodegroup-metrics." };

// biome-ignore format: one panel a line
const ROWS: Panel[][] = [
  [
    stat("Ready nodes", `sum(${upstream("nodes_count", 'state="ready"')})`, "none"),
    stat("Unready nodes", `sum(${upstream("nodes_count", 'state="unready"')})`, "none", [1, "red"]),
    stat("Unschedulable pods", `sum(${upstream("unschedulable_pods_count")})`, "none", [1, "orange"]),
    stat("Cost an hour", `sum(${of("bellows_cost_dollars_per_hour")})`, "currencyUSD"),
    stat("Unneeded nodes", `sum(${upstream("unneeded_nodes_count")})`, "none"),
    stat("Since the last good pass", `time() - max(${upstream("last_activity", 'activity="mainSuccessful"')})`, "s", [300, "red"]),
  ],
  [
    graph("Nodes", "none", [[`sum by (state) (${upstream("nodes_count")})`, "{{state}}"]], { stacked }),
    graph("Why pods wait", "none", [byReason("bellows_pending_pods")], { stacked }),
    graph("Cost an hour", "currencyUSD", [[`sum(${of("bellows_cost_dollars_per_hour")})`, "all nodes"], [`sum(${of("bellows_releasing_dollars_per_hour")})`, "leaving"]]),
  ],
  [
    graph("Why nodes stay", "none", [byReason("bellows_kept_nodes")], { stacked }),
    graph("Cost an hour of nodes that are not busy", "currencyUSD", [byReason("bellows_kept_dollars_per_hour", 'reason!="utilized"')], { stacked }),
    graph("Scaling in the past hour", "none", [[hourly("scaled_up_nodes_total"), "nodes asked for"], [hourly("scaled_down_nodes_total"), "nodes removed"], [hourly("evicted_pods_total"), "evictions"]]),
  ],
  [
    graph("Group sizes", "none", [[`sum by (node_group) (${upstream("node_group_target_count")})`, "{{node_group}}"]], { ...perGroup, stacked }),
    graph("Groups against their maximum", "percentunit", [[`max by (node_group) (${upstream("node_group_target_count")} / (${upstream("node_group_max_count")} > 0))`, "{{node_group}}"]], perGroup),
    graph("Failures in the past hour", "none", [[`${hourly("failed_scale_ups_total", "reason")} > 0`, "scale-up: {{reason}}"], [`${hourly("errors_total", "type")} > 0`, "{{type}}"]]),
  ],
  [
    graph("From a pending pod to its purchase", "s", quantiles("bellows_reaction_seconds")),
    graph("Time to plan", "s", quantiles("bellows_planning_seconds")),
    graph("Calls to the cloud, 99th percentile", "s", [[quantile(0.99, "bellows_cloud_call_seconds", "le, operation"), "{{operation}}"]]),
    graph("Bellows's memory", "bytes", [[of("process_resident_memory_bytes"), "{{instance}}"]]),
  ],
];

function panels(): object[] {
  let [id, bottom] = [0, 0];
  return ROWS.flatMap((row) => {
    const [w, h, y] = [GRID_COLUMNS / row.length, row[0]?.type === "stat" ? 4 : 8, bottom];
    bottom += h;
    return row.map(({ queries, defaults, ...panel }, column) => ({
      id: ++id,
      ...panel,
      datasource: DATASOURCE,
      gridPos: { x: column * w, y, w, h },
      fieldConfig: { defaults, overrides: [] },
      targets: queries.map(([expr, legendFormat], index) => ({
        refId: "ABCDEF"[index],
        expr,
        legendFormat,
        instant: panel.type === "stat",
      })),
    }));
  });
}

export const GRAFANA_DASHBOARD = {
  uid: "bellows",
  title: "Bellows",
  tags: ["kubernetes", "autoscaler"],
  schemaVersion: 39,
  graphTooltip: 1,
  refresh: "30s",
  time: { from: "now-6h", to: "now" },
  templating: {
    list: [
      { name: "datasource", label: "Data source", type: "datasource", query: "prometheus" },
      {
        name: "job",
        label: "Job",
        type: "query",
        datasource: DATASOURCE,
        query: "label_values(bellows_build_info, job)",
        refresh: 2,
      },
    ],
  },
  panels: panels(),
};

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(GRAFANA_FILE, `${JSON.stringify(GRAFANA_DASHBOARD, null, 2)}\n`);
}
