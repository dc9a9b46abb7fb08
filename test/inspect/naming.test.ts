import assert from "node:assert/strict";
import { test } from "node:test";
import { withCommandFirst } from "../../src/cli/command-table.ts";
import { configMap, statefulSet } from "../support/objects.ts";
import { askAbout, dumpedPod, sampleObjects } from "./sample.ts";

const ownedBy = (pod, kind, name) => ({
  ...pod,
  metadata: { ...pod.metadata, ownerReferences: [{ kind, name, controller: true }] },
});

const twin = dumpedPod("debug", "general-b", { cpu: "100m" });
twin.metadata.uid = "uid-twin";
const OBJECTS = [
  ...sampleObjects(),
  twin,
  ownedBy(dumpedPod("etl-driver", "general-b"), "SparkApplication", "etl"),
  statefulSet({ name: "db", namespace: "shop", replicas: 3 }),
  configMap("cluster-autoscaler-status", {}, "scaler"),
];
const explain = (line) => askAbout(OBJECTS, "explain", ...line.split(" "));

const WEB =
  /^Deployment shop\/web has 4 pods on nodes, and none waiting\.\nIts share of those nodes costs \$0\.15 an hour/;
const ANSWERS = [
  ["-n shop deployment/web", WEB],
  ["deploy web -nshop", WEB],
  ["deployments.apps/web --namespace shop", WEB],
  ["Deployment/shop/web", WEB],
  ["web", WEB],
  ["deploy/web -A -n tools", WEB],
  ["--namespace=scaler deploy/web", WEB],
  ["--namespace=kube-system pod/giant", /^Pod shop\/giant/],
  ["rs/index", /1 pod on nodes, and 1 waiting[^]*a node is being bought +1 .* shop\/index-1\n/],
  ["sts db", /^StatefulSet shop\/db has 0 pods[^]*It wants 3 pods, and its controller has not created them/],
  ["sparkapplication/etl", /^SparkApplication shop\/etl has 1 pod/],
  ["pod giant", /^Pod shop\/giant has waited/],
  ["po debug -n tools", /^Pod tools\/debug does not wait/],
  ["pod tools/debug", /^Pod tools\/debug does not wait/],
  ["no general-c general-d -n shop", /^Node general-c stays[^]*\nNode general-d is on its way out/],
  ["pod/giant node/general-c -o json", /"items": \[[^]*"pod": "shop\/giant"[^]*"node": "general-c"/],
  ["-n tools", /^Namespace tools has 1 pod on nodes, and none waiting(?![^]*giant)/],
  ["ns/tools", /^Namespace tools has 1 pod/],
  ["pods", /^1 pod stuck/],
  ["pod debug", /pod debug is ambiguous: there are tools\/debug and shop\/debug/],
  ["-n tools deploy/web", /there is no deployment tools\/web; there are shop\/web/],
  ["-n scaler deploy/web", /there is no deployment scaler\/web/],
  ["deploy", /name the deployment/],
  ["pod/a/b/c", /is not KIND\/NAME/],
  ["-nodes=1:2:a", /unknown flag -nodes; did you mean --nodes/],
];

for (const [line, answer] of ANSWERS)
  test(`explain ${line}`, async () => assert.match(await explain(line).catch(({ message }) => message), answer));

test("kubectl's flags may stand before the command, and a value is never taken for one", () => {
  const moved = (line) => withCommandFirst(line.split(" ")).join(" ");
  assert.equal(
    moved("--kubeconfig k -nshop --context=c explain pod/a"),
    "explain --kubeconfig k -nshop --context=c pod/a",
  );
  assert.equal(moved("--namespace cost --v=4"), "--namespace cost --v=4");
});
