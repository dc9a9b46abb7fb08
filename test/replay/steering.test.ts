import assert from "node:assert/strict";
import { test } from "node:test";
import { hasOurDeletionCost, SURPLUS_TAINT } from "../../src/model/steering.ts";
import { hasTaint } from "../../src/model/taints.ts";
import { podLike } from "../../src/replay/pods.ts";
import { pod } from "../../src/simulator/builders.ts";
import { readAll } from "../history/support.ts";
import { runBellows } from "../support/bellows.ts";
import { recorded, recordingIn, replayed } from "./support.ts";

const GROUP = { name: "g", cpu: 8, pricePerHour: 1, size: 8, launchMs: 0, shutdownMs: 0 };
const FLAGS = ["--scale-down-unneeded-time=1m"];
const MINUTES = 40;

const isSurplus = ({ taints }) => hasTaint(taints, SURPLUS_TAINT.key);

/** Two services on full nodes, which lose a replica each in every other minute. */
const ebb = (mayPatchPods) => (sim, at) => {
  sim.faults.mayPatchPods = mayPatchPods;
  for (const name of ["web", "api"]) {
    const service = sim.deploy(name, { replicas: 32, cpu: 1, memory: 1 });
    for (let i = 1; i < MINUTES / 2; i++) at(2 * i, () => service.scale(32 - i));
  }
};

test("a replay sets deletion costs only if the history shows the right to, or it is told to", async (t) => {
  const [granted, denied] = [
    await recorded(t, [GROUP], MINUTES, ebb(true), FLAGS),
    await recorded(t, [GROUP], MINUTES, ebb(false), FLAGS),
  ];
  const billOf = async ({ directory }, ...args) => (await replayed(directory, args)).replayed.dollars;
  assert.ok((await billOf(granted)) < 0.95 * (await billOf(granted, "--set-pod-deletion-cost=false")));
  assert.ok((await billOf(denied, "--set-pod-deletion-cost")) < 0.95 * (await billOf(denied)));

  await t.test("and advice names that right", async () => {
    const { stdout } = await runBellows([
      "advise",
      denied.directory,
      "--runs=1",
      "--skip=timers,consolidation,scheduler",
    ]);
    assert.match(stdout, /1\. Have scale-in empty the surplus nodes.*podDeletionCost/s);
  });
  await t.test("and starts without the recorded steering", async () => {
    const { of } = await readAll(granted.directory);
    const { atMs } = of("changed").findLast(
      (each) => each.of === "pods" && each.after && hasOurDeletionCost(each.after),
    );
    const { reader } = await readAll(granted.directory, { toMs: atMs + 1 });
    assert.ok([...reader.state.all("nodes").values()].some(isSurplus));
    const [{ facts }] = (await recordingIn(granted.directory, [`--since=${new Date(atMs + 1).toISOString()}`]))
      .stretches;
    const steered = facts.filter(([of, fact]) => (of === "nodes" ? isSurplus(fact) : fact.deletionCost !== undefined));
    assert.deepEqual(steered, []);
  });
});

test("a user's deletion cost passes to the pods of a replay, and Bellows's own does not", () => {
  const costOf = (deletionCost) => podLike({ ...pod("web"), deletionCost }, "key", "name", 0).deletionCost;
  assert.deepEqual([5, -1002].map(costOf), [5, undefined]);
});
