import assert from "node:assert/strict";
import { test } from "node:test";
import { answerPod, showPod } from "../../src/inspect/explain-pod.ts";
import { outlookOf } from "../../src/inspect/outlook.ts";
import { planFor } from "../../src/inspect/situation.ts";
import { allocated, device, deviceClass, GPU, resourceClaim, resourceSlice, taintRule } from "../support/devices.ts";
import { dumpedNode, dumpedPod, listOf, quietly, situationIn, textOf } from "./sample.ts";

const extended = { "nvidia.com/gpu": "1" };
const BASE = [
  dumpedNode("a", "g"),
  deviceClass(GPU, "nvidia.com/gpu"),
  resourceSlice("a", [device()]),
  dumpedPod("train-0", "a", { extended }),
];

const explain = (situation) => textOf(showPod, answerPod(situation, planFor(situation), "shop/train-1"));
const settled = (situation) => outlookOf(situation, { additions: [], before: situation }, quietly);

const WAITING = {
  "an extended resource, in a dump without claims": [1, 2].map((i) => dumpedPod(`train-${i}`, undefined, { extended })),
  claims: [1, 2].flatMap((i) => [
    resourceClaim(`c${i}`, [{}], [], "shop"),
    dumpedPod(`train-${i}`, undefined, { spec: { resourceClaims: [{ name: "gpu", resourceClaimName: `c${i}` }] } }),
  ]),
};

for (const [what, objects] of Object.entries(WAITING)) {
  test(`pods with ${what} are bought nodes, and the forecast settles with them there`, async () => {
    const situation = await situationIn(listOf([...BASE, ...objects]));
    assert.match(explain(situation), /being bought for it from g/);
    const outlook = settled(situation);
    assert.deepEqual([outlook.groups[0].settled, outlook.complete], [3, true]);
  });
}

test("explain names the rule that bars the devices of an extended resource", async () => {
  const objects = [...BASE, dumpedPod("train-1", undefined, { extended }), taintRule("recall", { driver: GPU })];
  const text = explain(await situationIn(listOf(objects))).replace(/\s+/g, " ");
  assert.match(text, /claim for nvidia.com\/gpu needs 1 matching device .* from DeviceTaintRule recall/);
});

test("a claim that outlasts its pod does not keep an empty node", async () => {
  const left = allocated(resourceClaim("left", [{}]), "b", ["d0"], ["uid-of-a-pod-that-has-gone"]);
  const situation = await situationIn(listOf([...BASE, dumpedNode("b", "g"), resourceSlice("b", [device()]), left]));
  assert.equal(planFor(situation).nodes.get("b").reason.kind, "unneeded");
});
