// Guarantee 11: whatever stays wrong is said aloud. Only the log and the events are read, as an operator would.
import assert from "node:assert/strict";
import { MINUTE_MS } from "../../src/model/duration.ts";
import { PICKY } from "./cluster.ts";

const REFUSAL = "the change window is closed";
const REFUSING_MS = 30 * MINUTE_MS;
/** In that time, for one node or pod. Tries at equal intervals, or on every pass, come to more. */
const MOST_REFUSALS = 80;

function assertWarned(sim, bellows, words, what) {
  const isEvent = sim.journal.of("event").some(({ event }) => event.type === "Warning" && words.test(event.message));
  const isLogged = bellows.logged.some(({ level, message }) => level !== "info" && words.test(message));
  assert.ok(isEvent && isLogged, `Invariant 11: no ${isLogged ? "event" : "warning"} tells that ${what}`);
}

const refusing = (operation) => async (sim, bellows) => {
  const from = sim.journal.entries.length;
  sim.faults.webhook = { [operation]: () => REFUSAL };
  await sim.run(REFUSING_MS);
  sim.faults.webhook = {};
  const refusals = sim.journal.entries.slice(from).filter(({ kind }) => kind === "webhook-refused");
  for (const name of new Set<string>(refusals.map((refusal) => refusal.name))) {
    const own = refusals.filter((refusal) => refusal.name === name);
    assert.ok(own.length <= MOST_REFUSALS, `Invariant 10: ${operation} on ${name} was refused ${own.length} times`);
    if (own.at(-1).atMs - own[0].atMs > 2 * MINUTE_MS)
      assertWarned(sim, bellows, new RegExp(REFUSAL), `a webhook refuses ${operation}`);
  }
};

/** Faults that outlast the others. Each begins once those are over, and may stay for good. */
export const LASTING_FAULTS = {
  async brokenGroup(sim, bellows) {
    const group = sim.group("g0");
    // What a broken group still owes can never be settled, so only one that owes nothing breaks for good.
    const isSettled = (name) => sim.state.get("nodes", name)?.ready && !sim.state.get("nodes", name).unschedulable;
    if (group.machines.length !== group.target || !group.machines.every(isSettled)) return;
    group.error = "this group stays broken";
    await sim.run(2 * MINUTE_MS);
    assertWarned(sim, bellows, /g0 cannot be read/, "g0 cannot be read");
  },
  async deadNode(sim, bellows, random) {
    const name = random.pick(sim.nodes.filter(({ key, ready }) => ready && /^g\d/.test(key)))?.key;
    if (name === undefined) return;
    sim.kubelets.fail(name);
    await sim.run(2 * MINUTE_MS);
    if (sim.state.get("nodes", name)) assertWarned(sim, bellows, /unready nodes/, `${name} is dead`);
  },
  async deafWatch(sim, bellows) {
    sim.faults.deafUntilMs.pods = sim.clock.now() + 5 * MINUTE_MS;
    const ticker = sim.deploy("ticker", { replicas: 0, cpu: 0.01 });
    for (let minute = 1; minute <= 5; minute++) {
      ticker.scale(minute % 2);
      await sim.run(MINUTE_MS);
    }
    ticker.scale(0);
    assertWarned(sim, bellows, /watch/i, "the watch of pods is deaf");
  },
  refusedEdits: refusing("editNode"),
  refusedEvictions: refusing("evict"),
};

/** Each workload that has a pod without a node at rest has been told why. */
export function assertWaitsExplained(sim) {
  const events = sim.journal.of("event").filter(({ event }) => event.reason === "NotTriggerScaleUp");
  for (const { name, traits, shape } of sim.pendingPods.filter((pod) => !pod.traits.daemon)) {
    const told = events.filter(({ event }) => event.about.name.startsWith(`${traits.owner.name}-`));
    assert.ok(told.length > 0, `Invariant 11: no event tells why ${name} waits`);
    const blamesNoGroup = told.some(({ event }) => /scheduler/.test(event.message));
    const isNamed = told.some(({ event }) => event.message.includes(PICKY));
    assert.ok(shape.schedulerName !== PICKY || !blamesNoGroup || isNamed, `Invariant 11: no event names ${PICKY}`);
  }
}
