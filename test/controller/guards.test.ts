// The parts of the controller that doubt the cache, the stored memory and their own timers.
import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { describe, test } from "node:test";
import { GuardedCluster } from "../../src/controller/guarded-cluster.ts";
import { StateStore } from "../../src/controller/state-store.ts";
import { Wakeup } from "../../src/controller/wakeup.ts";
import { Cluster } from "../../src/model/cluster.ts";
import { MINUTE_MS, SECOND_MS } from "../../src/model/duration.ts";
import { encodeState, STATE_KEY } from "../../src/model/stored/format.ts";
import { EMPTY_STORED_STATE } from "../../src/model/stored-state.ts";
import { VirtualClock } from "../../src/simulator/clock.ts";
import { pod } from "../support/facts.ts";
import { recordingLog } from "../support/provider-context.ts";

const DONE = { kind: "done" };

function surroundings() {
  const [clock, troubles] = [new VirtualClock(1e12), new Map()];
  const happened = ({ kind, id, reason, message }) =>
    kind === "trouble" ? troubles.set(id, `${reason}: ${message}`) : troubles.delete(id);
  /** Lets time pass until `work` settles. */
  const settle = async (work) => {
    let settled = false;
    const result = work.finally(() => (settled = true));
    result.catch(() => {});
    await clock.run(MINUTE_MS, () => settled);
    return result;
  };
  return { clock, troubles, settle, observer: { happened }, signal: new AbortController().signal };
}

describe("a watch that misses changes", () => {
  /** `server` holds the true pods. `probe` stands for the probe's answer, when it is not to be the truth. */
  async function guarded() {
    const [w, state, server, listeners] = [surroundings(), new Cluster(), new Map(), []];
    const isBehind = () => [...server.keys()].some((key) => !state.get("pods", key));
    const apply = (after) => {
      state.put("pods", after);
      for (const listener of listeners) listener({ kind: "pods", after });
    };
    const world = { ...w, state, lists: [], lagMs: Infinity, listFails: false, probe: undefined };
    world.add = (name, nodeName) => {
      const added = { ...pod(name), nodeName };
      server.set(added.key, added);
      if (world.lagMs < Infinity) w.clock.after(world.lagMs, () => apply(added));
    };
    const inner = {
      state,
      start: async () => {},
      problem: () => undefined,
      onChange: (listener) => listeners.push(listener),
      probeWatch: async (kind) => kind !== "pods" || (world.probe ?? !isBehind()),
      async relist(kind) {
        world.lists.push(kind);
        await w.clock.sleep(SECOND_MS);
        if (world.listFails) throw new Error("refused");
        for (const each of server.values()) if (!state.get("pods", each.key)) apply(each);
      },
      readPodsOn: async (name) => [...server.values()].filter(({ nodeName }) => nodeName === name),
      editNode: async (key, edit) => (edit({ key, taints: [] }), DONE),
      evict: async () => DONE,
    };
    world.cluster = new GuardedCluster(inner, w);
    await world.cluster.start(w.signal);
    return world;
  }

  test("is replaced by lists, and is a trouble until it delivers again", async () => {
    const w = await guarded();
    await w.clock.run(MINUTE_MS);
    assert.deepEqual(w.lists, []);
    for (const name of ["first", "second"]) {
      w.add(name);
      assert.ok(await w.clock.run(12 * SECOND_MS, () => w.state.get("pods", pod(name).key)));
      assert.match(w.troubles.get("watch/pods"), /^WatchSilent: The watch of pods is open but misses changes/);
    }
    w.lagMs = 10;
    w.add("third");
    await w.clock.run(SECOND_MS);
    assert.equal(w.troubles.size, 0);
  });

  test("stops plans and evictions for as long as no list succeeds", async () => {
    const w = Object.assign(await guarded(), { listFails: true });
    w.add("unseen");
    await w.clock.run(MINUTE_MS);
    assert.match(w.cluster.problem(), /the watch of pods is behind/);
    assert.equal((await w.cluster.evict(pod("unseen"), 30, w.signal)).kind, "failed");
    w.listFails = false;
    assert.ok(await w.clock.run(12 * SECOND_MS, () => w.cluster.problem() === undefined));
  });

  test("is found out by a read of a node's pods, even when it passes its probe", async () => {
    const w = Object.assign(await guarded(), { probe: true });
    w.add("unseen", "n");
    await assert.rejects(w.settle(w.cluster.readPodsOn("n", w.signal)), /missed changes/);
    assert.equal(w.state.loadOf("n").pods.size, 1);
  });

  test("is found out by a read of a node", async () => {
    const w = await guarded();
    await w.cluster.editNode("unseen", () => undefined, w.signal);
    await w.clock.run(6 * SECOND_MS);
    assert.deepEqual(w.lists, ["nodes"]);
  });

  test("ends a drain whose room it may have missed the loss of", async () => {
    const w = Object.assign(await guarded(), { lagMs: 10 });
    w.add("moving", "n");
    await w.clock.run(3 * SECOND_MS);
    w.lagMs = Infinity;
    w.add("unseen", "destination");
    await assert.rejects(w.settle(w.cluster.readPodsOn("n", w.signal)), /must be planned anew/);
  });

  test("is not suspected of a watch that only lags", async () => {
    const w = Object.assign(await guarded(), { lagMs: 3 * SECOND_MS });
    w.add("late", "n");
    assert.equal((await w.settle(w.cluster.readPodsOn("n", w.signal))).length, 1);
    assert.deepEqual(w.lists, []);
  });

  test("is suspected ever less often where lists find nothing", async () => {
    const w = Object.assign(await guarded(), { probe: false });
    await w.clock.run(30 * MINUTE_MS);
    assert.deepEqual([w.lists.length, w.troubles.size], [7, 0]);
  });
});

describe("the stored memory", () => {
  function keeperOn(cluster) {
    const [w, log] = [surroundings(), recordingLog()];
    return { ...w, log, keeper: new StateStore({ ...w, cluster, log, storesState: true, statusName: "ns/status" }) };
  }
  const withTimers = (count) => ({
    ...EMPTY_STORED_STATE,
    unneededSinceMs: new Map(Array.from({ length: count }, (_, i) => [`node-${i}`, 1e12])),
  });
  const never = new Promise(() => {});

  test("delays the start by seconds when its ConfigMap hangs", async () => {
    const w = keeperOn({ readStatus: () => never });
    await w.settle(w.keeper.load(w.signal));
    assert.equal(w.clock.now() - 1e12, 4 * SECOND_MS);
    assert.match(w.log.lines.join(), /^warn: Starting without .*ConfigMap ns\/status gave no answer in 4s$/);
  });

  test("is loaded when only the first read hangs", async () => {
    const answers = [never, { data: { [STATE_KEY]: encodeState(withTimers(1), 1e12) } }];
    const w = keeperOn({ readStatus: async () => answers.shift() });
    await w.settle(w.keeper.load(w.signal));
    assert.deepEqual([w.keeper.current.unneededSinceMs.size, w.log.lines], [1, []]);
  });

  test("is a trouble while it is cut short or cannot be saved", async () => {
    let outcome = DONE;
    const w = keeperOn({ writeStatus: async () => outcome });
    const troublesWith = async (count) => {
      w.keeper.current = withTimers(count);
      await w.keeper.saveFirst(w.signal);
      return [...w.troubles.values()].join();
    };
    assert.match(
      await troublesWith(30_000),
      /^MemoryTruncated: .* ns\/status, .* will not know the learned .* timers\.$/,
    );
    outcome = { kind: "failed", message: "denied" };
    assert.match(await troublesWith(1), /^MemoryNotSaved: .*denied$/);
    outcome = DONE;
    assert.equal(await troublesWith(1), "");
  });
});

test("an alarm that is rung early leaves no sleep behind", async () => {
  const { clock, signal, settle } = surroundings();
  const alarm = new Wakeup(clock);
  for (let wakes = 0; wakes < 5; wakes++) {
    const woken = alarm.wait(60 * MINUTE_MS, signal);
    alarm.ringBy(clock.now() + 50);
    await settle(woken);
  }
  assert.deepEqual([clock.now() - 1e12, getEventListeners(signal, "abort").length], [250, 0]);
});
