import { parseFlags } from "../../src/cli/flags/parse.ts";
import { createReporters } from "../../src/cli/reporters.ts";
import { settingsFrom } from "../../src/cli/settings.ts";
import { Controller } from "../../src/controller/controller.ts";
import { GuardedCluster } from "../../src/controller/guarded-cluster.ts";
import { EMPTY_POLICY } from "../../src/model/policy.ts";
import { silentLog } from "../../src/ports/log.ts";
import { BatchStatusWriter } from "../../src/report/batch-status.ts";
import { Simulation } from "../../src/simulator/simulation.ts";

/**
 * Runs the real controller on a simulation, from the first `run` on. The result follows it across restarts:
 * `plan` is the latest, and `policy` may be set at any time. With `reports` it writes events and status,
 * and `logged` holds its log.
 * A bug in the controller fails the run.
 */
export function autoscale(sim, flags = [], options = {}) {
  const { policy = EMPTY_POLICY, reports = false, restartMs, onPass, expander, dryRun } = options;
  const parsed = parseFlags(flags);
  const bellows = {
    policy,
    settings: settingsFrom(parsed, policy),
    plan: undefined,
    activities: [],
    notices: [],
    logged: [],
    podReason: (name) => bellows.plan.pods.find(({ pods }) => pods.some((pod) => pod.name.startsWith(name)))?.reason,
    nodeReason: (name) => bellows.plan.nodes.get(name)?.reason,
  };
  const settings = () => {
    if (bellows.settings.policy !== bellows.policy) bellows.settings = { ...bellows.settings, policy: bellows.policy };
    return bellows.settings;
  };
  const observer = {
    passed(pass) {
      bellows.plan = pass.plan;
      bellows.notices.push(...pass.plan.notices.filter(({ kind }) => kind !== "warning"));
      onPass?.(pass);
    },
    happened(activity) {
      if (activity.kind !== "read-cloud") bellows.activities.push(activity);
      if (activity.kind === "stalled" && activity.source === "internal") bug = activity.message;
    },
  };
  const keep = (level) => (message) => void bellows.logged.push({ level, message, atMs: sim.clock.now() });
  const log = { ...silentLog, info: keep("info"), warn: keep("warn"), error: keep("error") };
  let bug;
  sim.afterEachStep(() => {
    if (bug) throw new Error(`The controller failed: ${bug}`);
  });
  sim.start(async ({ cluster: watched, provider, clock, signal }) => {
    // Not `allOf`, which would swallow what a test's observer throws.
    const observers = [observer];
    const everyObserver = {
      passed: (pass) => observers.forEach((each) => each.passed(pass)),
      happened: (activity) => observers.forEach((each) => each.happened(activity)),
    };
    const cluster = new GuardedCluster(watched, { clock, observer: everyObserver });
    await cluster.start(signal);
    const context = { cluster, clock, log, problem: () => cluster.problem() };
    // The planner reads the conditions of requests back, so those are written in any case.
    const batch = new BatchStatusWriter(context);
    const reporters = reports
      ? await createReporters(parsed, context)
      : { observer: batch, lead: () => batch.lead(signal) };
    observers.push(reporters.observer);
    const controller = new Controller({
      ...context,
      provider,
      expander,
      dryRun,
      settings,
      observer: everyObserver,
      storesState: parsed["write-status-configmap"],
      scanIntervalMs: parsed["scan-interval"],
    });
    await Promise.all([controller.run(signal), reporters.lead(signal)]);
  }, restartMs);
  return bellows;
}

/** A simulation of these groups, with Bellows running on it. */
export function simulate(groups, flags = [], options = {}) {
  const sim = new Simulation({ groups, ...options });
  return { sim, bellows: autoscale(sim, flags, options) };
}

export const priorities = (text) => ({ key: "cluster-autoscaler-priority-expander", data: { priorities: text } });

/** The increases that reached the cloud, as "group from->to". */
export const growths = (sim) => sim.journal.of("grow").map(({ group, from, to }) => `${group} ${from}->${to}`);

export const evictions = (sim) => sim.journal.of("evict").filter(({ outcome }) => outcome.kind === "done");

export const eventsOf = (sim, name) =>
  sim.journal.of("event").flatMap(({ event }) => (event.about.name.startsWith(name) ? [event] : []));

export const nodeNames = (sim) => sim.nodes.map(({ key }) => key).sort();

/** Places a workload's first pods on these nodes. */
export const on = (...nodes) => ({ replicas: nodes.length, each: (i) => ({ node: nodes[i] }) });
