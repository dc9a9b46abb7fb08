import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { FLAGS } from "../../src/cli/flags/table.ts";
import { GIB } from "../../src/model/quantity.ts";
import { explainNode } from "../../src/report/wording/node.ts";
import { dollars, sentence, truncate } from "../../src/report/wording/phrases.ts";
import { explainPod } from "../../src/report/wording/pod.ts";
import { atMax, noGroup, STOCK_OUT } from "./passes.ts";

const NOW_MS = 1_000_000;
const untilMs = NOW_MS + 90_000;
const sinceMs = NOW_MS - 120_000;

const obstacle = (kind, more = {}) => noGroup({ group: "g", obstacle: { kind, ...more } });
const misfit = (rule, more = {}) => obstacle("misfit", { misfit: { rule, ...more } });
const held = (why, more = {}) => ({ kind: "held-by-pod", pod: "shop/api", block: { why, ...more } });
const tooSmall = { rule: "resource", resource: "cpu", needed: 6000, free: 3800 };

// biome-ignore format: one reason a line
const PODS = [
  [noGroup(), /no node group.*--node-group-auto-discovery/],
  [obstacle("limit", { limit: "memory", max: 64 * GIB }), /limit of 64Gi memory.*raise --memory-total/],
  [obstacle("limit", { limit: "nodes", max: 1 }), /limit of 1 node\..*--max-nodes-total/],
  [obstacle("backed-off", { untilMs, failure: STOCK_OUT }), /another 1m30s .*OutOfStock: no machines left.*another machine type/],
  [obstacle("unhealthy"), /g has too many unready nodes/],
  [obstacle("unreadable", { error: "denied" }), /g cannot be read \(denied\)/],
  [obstacle("busy"), /^g is still being resized\.$/],
  [obstacle("not-chosen"), /passed it over.*--expander/],
  [obstacle("mispredicted", { misfit: tooSmall }), /bought from g .* it has 3.8 CPU free/],
  [obstacle("no-template", { hint: "the tag x" }), /does not say what its nodes would offer.*set the tag x/],
  [obstacle("misfit", { misfit: { ...tooSmall, resource: "ephemeral-storage", needed: 10 * GIB, free: 0 }, hint: "the tag x" }), /no ephemeral-storage and the pod needs 10Gi.*the tag x/],
  [misfit("resource", { resource: "pods", needed: 1, free: 0 }), /no pod slot left.*maxPods/],
  [misfit("cordoned"), /g is cordoned.*uncordon/],
  [misfit("taint", { taint: { key: "gpu", value: "", effect: "NoSchedule" } }), /taint gpu:NoSchedule.*toleration for gpu/],
  [misfit("node-selector", { key: "pool", wanted: "a or b" }), /no label pool where the pod wants a or b/],
  [misfit("host-port", { port: { port: 80, protocol: "TCP" } }), /host port 80\/TCP/],
  [misfit("pod-affinity", { topologyKey: "zone" }), /shares no zone/],
  [misfit("pod-anti-affinity", { topologyKey: "zone", theirs: true }), /its zone with a pod that repels this one/],
  [misfit("spread", { topologyKey: "zone", why: "skew" }), /over zone too uneven.*maxSkew/],
  [misfit("spread", { topologyKey: "zone", why: "no-label" }), /no label zone/],
  ...["missing", "unread", "unbound", "in-use", "elsewhere", "no-provisioner", "no-capacity"].map((why) => [misfit("volume", { claim: "data", why }), /claim data.*To change that/]),
  [misfit("attach-limit", { driver: "ebs", limit: 25 }), /25 volumes of ebs/],
  [misfit("disk-conflict", { disk: "vol-1" }), /disk vol-1/],
  [misfit("devices", { claim: "gpu", detail: "finds no device" }), /claim gpu finds no device/],
  [{ kind: "buying", group: "g" }, /being bought for it from g/],
  [{ kind: "node-coming", group: "g" }, /node of g is on its way/],
  [{ kind: "group-coming", machineType: "c16" }, /group of machine type c16 is being created/],
  [{ kind: "provisioning-request", request: "r", state: { kind: "booking-over" } }, /its booking has expired/],
  [{ kind: "fits-existing", node: "n" }, /fits on n/],
  [{ kind: "scheduler-disagrees", node: "n", sinceMs }, /fits on n .* refused it for 2m.*extender/],
  [{ kind: "nominated", node: "n" }, /nominated for n/],
  [{ kind: "expendable", priority: -20, cutoff: -10 }, /-20 is below the cutoff of -10/],
  [{ kind: "too-new", untilMs }, /counts in 1m30s/],
  [{ kind: "gated" }, /schedulingGates/],
  [{ kind: "untried" }, /has not tried it/],
  [{ kind: "daemon" }, /a new node would not help/],
  [{ kind: "other-scheduler", scheduler: "volcano" }, /add volcano to --allowed-scheduler-names/],
  [{ kind: "provisioning-request", request: "train" }, /ProvisioningRequest train/],
  [{ kind: "cluster-unhealthy" }, /too many nodes are unready/],
  [{ kind: "deferred" }, /next pass/],
];

// biome-ignore format: one reason a line
const NODES = [
  [{ kind: "removing", cause: "empty" }, /because it is empty/],
  [{ kind: "deleting" }, /being deleted/],
  [{ kind: "unneeded", sinceMs, untilMs, unready: true }, /unready and unneeded for 2m, and goes in 1m30s/],
  ...["add", "delete", "failure"].map((after) => [{ kind: "cooling-down", after, untilMs }, /pause for another 1m30s/]),
  [{ kind: "queued" }, /--max-drain-parallelism/],
  [{ kind: "unmanaged" }, /in no group/],
  [{ kind: "starting" }, /starting/],
  ...["flag", "unready-flag", "annotation", "pause"].map((by) => [{ kind: "disabled", by }, /To change that/]),
  [{ kind: "at-min", min: 2 }, /minimum of 2/],
  [{ kind: "cluster-min", limit: "cores", min: 8 }, /minimum of 8 cores.*--cores-total/],
  [{ kind: "utilized", resource: "cpu", utilization: 0.625, threshold: 0.5 }, /62.5% of its CPU, above the threshold of 50%.*--scale-down-utilization/],
  [{ kind: "utilized", resource: "nvidia.com/gpu", utilization: 1, threshold: 0.5 }, /--scale-down-gpu-utilization/],
  [{ kind: "no-room", pod: "shop/api", nearest: { node: "n2", misfit: tooSmall } }, /shop\/api fits on no other node; at best, n2 has 3.8 CPU free and the pod needs 6 CPU/],
  [{ kind: "reserved", holder: "headroom web" }, /kept for headroom web/],
  [{ kind: "group-held", why: "a rollout" }, /a rollout/],
  [{ kind: "drain-failed", message: "429", untilMs }, /\(429\).* again in 1m30s/],
  [held("no-controller"), /shop\/api has no controller.*safe-to-evict=true/],
  [held("custom-controller", { controller: "Rollout api" }), /belongs to Rollout api/],
  [held("controller-gone", { controller: "Job api" }), /Job api, which no longer exists/],
  [held("min-replicas", { replicas: 1, min: 2 }), /1 replica, fewer than the 2/],
  [held("system-pod", { untilMs }), /another 1m30s/],
  [held("opted-out"), /safe-to-evict=false/],
  [held("until-completion"), /on-completion/],
  [held("local-storage", { volume: "cache" }), /safe-to-evict-local-volumes=cache/],
  [held("several-budgets", { budgets: ["a", "b"] }), /PodDisruptionBudgets a and b/],
  [held("tolerates-drain"), /narrow its tolerations/],
  [held("budgets-unread"), /list and watch poddisruptionbudgets/],
];

for (const [subject, explain, cases] of [
  ["pod", explainPod, PODS],
  ["node", explainNode, NODES],
] as const) {
  test(`each reason of a ${subject} is told with its facts, and names only real flags`, () => {
    for (const [reason, want] of cases) {
      const text = sentence(explain(reason, NOW_MS));
      assert.match(text, want);
      assert.doesNotMatch(text, /undefined|NaN|\[object/);
      for (const [, flag] of text.matchAll(/--([a-z-]+)/g)) assert.ok(flag in FLAGS, flag);
    }
  });
}

test("several misses are told in their order, with the cure of the nearest", () => {
  const reason = noGroup(atMax("large"), { group: "general", obstacle: { kind: "misfit", misfit: tooSmall } });
  assert.deepEqual(explainPod(reason, NOW_MS), {
    cause: "large fits but is at its maximum of 5; general offers 3.8 CPU after DaemonSets and the pod needs 6 CPU",
    cure: "raise the maximum of large",
  });
});

test("prices show a tenth of a cent only below a dollar", () => {
  assert.deepEqual([0, 0.0416, 0.4, 12.345678].map(dollars), ["$0.00", "$0.042", "$0.40", "$12.35"]);
});

test("cut text fits its bytes and splits no character", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary", maxLength: 20 }), fc.integer({ min: 3, max: 40 }), (text, bytes) => {
      const cut = truncate(text, bytes);
      assert.ok(Buffer.byteLength(cut) <= bytes && Buffer.from(cut).toString() === cut);
      assert.ok(Buffer.byteLength(text) <= bytes ? cut === text : text.startsWith(cut.slice(0, -3)));
    }),
    { seed: 3 },
  );
});
