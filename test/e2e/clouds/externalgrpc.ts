import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import path from "node:path";
import { test } from "node:test";
import protobuf from "protobufjs";
import { encodeNode, encodePod } from "../../../src/providers/externalgrpc/objects.ts";
import { makeAuthority, startGrpcExpander, startGrpcProvider } from "../../fakes/grpc.ts";
import { pod, requirement } from "../../support/facts.ts";
import { scaleFromZeroAndBack } from "../../support/provider-e2e.ts";

async function startServers(t, dir) {
  const ca = makeAuthority(dir, "grpc");
  const [identity, { cert, key }] = [ca.identity("server"), ca.identity("client")];
  const { cloud, address, close } = await startGrpcProvider({ identity, clientCa: ca.root });
  const expander = await startGrpcExpander(() => ["dear"], { identity });
  t.after(close);
  t.after(expander.close);
  cloud.addGroup("cheap", { price: 0.1 });
  cloud.addGroup("dear", { price: 0.9 });
  const config = path.join(dir, "cloud.yaml");
  fs.writeFileSync(config, JSON.stringify({ address, cert, key, cacert: ca.intermediate, grpc_timeout: "30s" }));
  return {
    flags: [
      "--cloud-provider=externalgrpc",
      `--cloud-config=${config}`,
      "--expander=grpc",
      `--grpc-expander-url=${expander.address}`,
      `--grpc-expander-cert=${identity.leaf}`,
    ],
    // A machine of the other group would never join, so the expander's choice must win over the price.
    settle() {
      cloud.settle();
      return cloud.machines("dear").map(({ id }) => ({ name: id.replace("fake://", ""), providerID: id }));
    },
    target: () => cloud.groups.get("cheap").target + cloud.groups.get("dear").target,
  };
}

const { root } = protobuf.parse(`syntax = "proto3";
  message TypeMeta { string apiVersion = 1; string kind = 2; }
  message Envelope { TypeMeta type = 1; bytes object = 2; }
  message Container { string name = 1; string image = 2; bytes resources = 8; }
  message Spec {
    repeated Container containers = 2; repeated bytes nodeSelector = 7; bytes affinity = 18; repeated bytes tolerations = 22;
  }
  message Pod { bytes metadata = 1; Spec spec = 2; }`);

/** Creates an object from its protobuf encoding, and returns the API server's JSON for it. */
async function createFromBytes({ server, ca, token }, collection, kind, object) {
  const headers = {
    authorization: `Bearer ${token}`,
    "content-type": "application/vnd.kubernetes.protobuf",
    accept: "application/json",
  };
  const envelope = root.Envelope.encode({ type: { apiVersion: "v1", kind }, object }).finish();
  const request = https.request(`${server}${collection}?dryRun=All`, { method: "POST", ca, headers });
  const [response] = await once(request.end(Buffer.concat([Buffer.from("k8s\0"), envelope])), "response");
  const text = Buffer.concat(await response.toArray()).toString();
  assert.equal(response.statusCode, 201, text);
  return JSON.parse(text);
}

function withImage(podBytes) {
  const decoded = root.Pod.decode(podBytes);
  decoded.spec.containers[0].image = "app:1";
  return root.Pod.encode(decoded).finish();
}

test("externalgrpc: the group that the gRPC expander picks goes from zero up and back, over mutual TLS", async (t) => {
  const { plane } = await scaleFromZeroAndBack(t, ({ dir }) => startServers(t, dir));

  await t.test("the API server reads a node as Bellows meant it", async () => {
    const taints = [{ key: "k", value: "v", effect: "NoExecute" }];
    const template = { labels: { pool: "a" }, taints, capacity: { cpu: 4000 }, allocatable: { cpu: 3900 } };
    const { metadata, spec, status } = await createFromBytes(plane, "/api/v1/nodes", "Node", encodeNode("n", template));
    assert.deepEqual([metadata.labels, spec.taints[0]], [template.labels, taints[0]]);
    assert.deepEqual([status.capacity, status.allocatable], [{ cpu: "4" }, { cpu: "3900m" }]);
  });

  await t.test("the API server reads a pod as Bellows meant it", async () => {
    const [wanted, tolerated] = [
      [requirement("zone", "In", "a")],
      { key: "k", operator: "Equal", value: "v", effect: "NoSchedule" },
    ];
    const shape = {
      cpu: 0.5,
      nodeSelector: { pool: "a" },
      nodeAffinity: [{ labels: wanted, fields: [] }],
      tolerations: [tolerated],
    };
    const bytes = withImage(encodePod(pod("web", { ...shape, owner: undefined, labels: { app: "web" } })));
    const { metadata, spec } = await createFromBytes(plane, "/api/v1/namespaces/default/pods", "Pod", bytes);
    assert.deepEqual(
      [metadata.labels, spec.nodeSelector, spec.tolerations[0]],
      [{ app: "web" }, { pool: "a" }, tolerated],
    );
    assert.equal(spec.containers[0].resources.requests.cpu, "500m");
    const { nodeSelectorTerms } = spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution;
    assert.deepEqual(nodeSelectorTerms, [{ matchExpressions: wanted }]);
  });
});
