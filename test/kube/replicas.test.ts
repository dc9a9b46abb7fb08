// The decoder and the projection both reuse what they made of the pod before.
import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { PROTOBUF_ENCODINGS } from "../../bench/light/encodings.ts";
import { projectPod } from "../../src/kube/project/pod.ts";
import { protobuf } from "../../src/kube/wire/protobuf.ts";
import { POD } from "../../src/kube/wire/schemas.ts";

const digit = fc.integer({ min: 1, max: 2 });
const variation = fc.record({ cpu: digit, held: digit, taint: digit, node: digit, name: fc.nat(1) });

/** Every variation has the same length on the wire. The container's name makes its message short or long. */
const podOf = ({ cpu, held, taint, node, name }, i) => {
  const container = ["app", "a".repeat(200)][name];
  return {
    metadata: { name: `web-${i}`, namespace: "shop" },
    spec: {
      nodeName: `node-${node}`,
      containers: [{ name: container, resources: { requests: { cpu: `${cpu}00m` } } }],
      tolerations: [{ key: "first" }, { key: `taint-${taint}` }],
    },
    status: { containerStatuses: [{ name: container, resources: { requests: { cpu: `${held}00m` } } }] },
  };
};

test("pods that differ from their neighbours in a single byte are each read as they are", () => {
  const check = (variations) => {
    const read = [];
    const reader = protobuf(POD).listReader((object) => read.push(projectPod(object)));
    for (const chunk of PROTOBUF_ENCODINGS.pods.list({}, variations.map(podOf))) reader.push(chunk);
    reader.end();
    assert.deepEqual(
      read.map(({ nodeName, shape }) => [nodeName, shape.requests.cpu, shape.tolerations[1].key]),
      variations.map(({ cpu, held, taint, node }) => [`node-${node}`, 100 * Math.max(cpu, held), `taint-${taint}`]),
    );
  };
  fc.assert(fc.property(fc.array(variation, { minLength: 20, maxLength: 40 }), check), { seed: 1, numRuns: 30 });
});

test("replicas share a shape whatever their node and token, but not with another disk", () => {
  const shapeOf = (nodeName, pdName) => {
    const volumes = [{ name: `token-${nodeName}` }, { name: "data", gcePersistentDisk: { pdName } }];
    return projectPod({ metadata: { name: "web" }, spec: { nodeName, containers: [], volumes } }).shape;
  };
  assert.equal(shapeOf("a", "one"), shapeOf("b", "one"));
  assert.equal(shapeOf("b", "two").inlineDisks[0].id, "two");
});
