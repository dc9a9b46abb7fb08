// Each flag must change exactly what it is meant to. The planner's own tests take the settings from there.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { connectionFrom, providerFlagsFrom } from "../../src/cli/connection.ts";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { FLAGS } from "../../src/cli/flags/table.ts";
import { settingsFrom } from "../../src/cli/settings.ts";
import { GIB } from "../../src/model/quantity.ts";

function leaves(value, path = "") {
  if (typeof value !== "object" || Array.isArray(value)) return [[path.slice(1), value]];
  return Object.entries(value).flatMap(([key, inner]) => leaves(inner, `${path}.${key}`));
}

function outcomeOf(args) {
  const flags = parseFlags(args);
  return new Map(leaves({ ...settingsFrom(flags), kube: connectionFrom(flags), provider: providerFlagsFrom(flags) }));
}

const DEFAULTS = outcomeOf([]);
const changesBy = (line) =>
  Object.fromEntries(
    [...outcomeOf(line.split(" "))].filter(([path, value]) => !isDeepStrictEqual(value, DEFAULTS.get(path))),
  );

// biome-ignore format: one flag a line
const EFFECTS = {
  "--cloud-provider=aws": { "provider.cloudProvider": "aws" },
  "--cloud-config=/c": { "provider.cloudConfig": "/c" },
  "--cluster-name=c": { "provider.clusterName": "c" },
  "--nodes=0:1:a": { "provider.nodes": ["0:1:a"] },
  "--node-group-auto-discovery=asg:tag=a,b": { "provider.nodeGroupAutoDiscovery": ["asg:tag=a,b"] },
  "--regional": { "provider.regional": true },
  "--aws-use-static-instance-list": { "provider.awsUseStaticInstanceList": true },
  "--aws-interruption-queue=q --dry-run": { "provider.awsInterruptionQueue": "q", "provider.dryRun": true },
  "--clusterapi-cloud-config-authoritative": { "provider.clusterapiCloudConfigAuthoritative": true },
  "--user-agent=me": { "provider.userAgent": "me", "kube.userAgent": "me" },
  "--kubernetes=https://a": { "kube.server": "https://a" },
  "--kubeconfig=/k --kubernetes=https://a": { "kube.kubeconfig": "/k" },
  "--kube-api-content-type=application/json": { "kube.protobuf": false },
  "--kube-client-qps=5": { "scaleUp.maxGatedNodes": 5, "kube.rateLimit.qps": 5, "kube.rateLimit.burst": 10 },
  "--kube-client-burst=40": { "scaleUp.maxGatedNodes": 20, "kube.rateLimit.qps": 5, "kube.rateLimit.burst": 40 },
  "--kube-client-qps=0 --kube-client-burst=0": { "scaleUp.maxGatedNodes": 5, "kube.rateLimit.qps": 5, "kube.rateLimit.burst": 10 },
  "--kube-client-qps=-1": {},

  "--max-nodes-total=7": { "limits.maxNodes": 7 },
  "--max-nodes-total=0": {},
  "--cores-total=2:8": { "limits.cores.min": 2, "limits.cores.max": 8 },
  "--memory-total=2:8": { "limits.memoryBytes.min": 2 * GIB, "limits.memoryBytes.max": 8 * GIB },
  "--gpu-total=t4:0:2 --gpu-total=l4:1:3": { "limits.gpus": [{ type: "t4", min: 0, max: 2 }, { type: "l4", min: 1, max: 3 }] },
  "--enforce-node-group-min-size": { "scaleUp.enforceMinSize": true },

  "--expander=priority,least-waste": { "scaleUp.expanders": ["priority", "least-waste"] },
  "--expendable-pods-priority-cutoff=3": { expendablePriority: 3 },
  "--new-pod-scale-up-delay=7s": { "scaleUp.newPodDelayMs": 7000 },
  "--open-nodes-together=false": { "scaleUp.maxGatedNodes": 0 },
  "--nominate-nodes": { "scaleUp.nominate": true },
  "--allowed-scheduler-names=a,b": { "scaleUp.allowedSchedulers": ["a", "b"] },
  "--bypassed-scheduler-names=a": { "scaleUp.bypassedSchedulers": ["a"] },
  "--scale-up-from-zero=false": { "scaleUp.withoutReadyNodes": false },
  "--node-info-cache-expire-time=7s": { "scaleUp.templateLifeMs": 7000 },
  "--initial-node-group-backoff-duration=7s": { "scaleUp.backoff.initialMs": 7000 },
  "--max-node-group-backoff-duration=7s": { "scaleUp.backoff.maxMs": 7000 },
  "--node-group-backoff-reset-timeout=7s": { "scaleUp.backoff.resetMs": 7000 },
  "--balance-similar-node-groups": { "scaleUp.balancing.enabled": true },
  "--balancing-label=a --balance-label=b": { "scaleUp.balancing.labels": ["a", "b"] },
  "--balancing-ignore-label=a": { "scaleUp.balancing.ignoredLabels": ["a"] },
  "--memory-difference-ratio=0.2": { "scaleUp.balancing.memoryRatio": 0.2 },
  "--max-allocatable-difference-ratio=0.2": { "scaleUp.balancing.allocatableRatio": 0.2 },
  "--max-free-difference-ratio=0.2": { "scaleUp.balancing.freeRatio": 0.2 },

  "--scale-down-enabled=false": { "scaleDown.enabled": false },
  "--scale-down-unready-enabled=false": { "scaleDown.unreadyEnabled": false },
  "--scale-down-utilization-threshold=0.7": { "groupDefaults.utilizationThreshold": 0.7 },
  "--scale-down-gpu-utilization-threshold=0.7": { "groupDefaults.gpuUtilizationThreshold": 0.7 },
  "--ignore-daemonsets-utilization": { "groupDefaults.ignoreDaemonSetsUtilization": true },
  "--ignore-mirror-pods-utilization": { "scaleDown.ignoreMirrorUtilization": true },
  "--scale-down-unneeded-time=7s": { "groupDefaults.unneededMs": 7000 },
  "--scale-down-unready-time=7s": { "groupDefaults.unreadyMs": 7000 },
  "--scale-down-delay-after-add=7s": { "scaleDown.delayAfterAddMs": 7000, "consolidation.minNodeAgeMs": 7000 },
  "--scale-down-delay-after-add=7s --consolidate-min-node-age=10m": { "scaleDown.delayAfterAddMs": 7000 },
  "--scale-down-delay-after-delete=7s": { "scaleDown.delayAfterDeleteMs": 7000 },
  "--scale-down-delay-after-failure=7s": { "scaleDown.delayAfterFailureMs": 7000 },
  "--scale-down-delay-type-local": { "scaleDown.delaysPerGroup": true },
  "--max-empty-bulk-delete=7": { "scaleDown.maxRemovals": 7 },
  "--max-scale-down-parallelism=3 --max-empty-bulk-delete=7": { "scaleDown.maxRemovals": 3 },
  "--max-drain-parallelism=7": { "scaleDown.maxDrains": 7, "consolidation.maxSurplusDrains": 7 },
  "--max-bulk-soft-taint-count=0": { "scaleDown.maxSoftTaints": 0 },
  "--node-deletion-candidate-ttl=7s": { "scaleDown.candidateTtlMs": 7000 },
  "--unremovable-node-recheck-timeout=7s": { "scaleDown.recheckMs": 7000 },
  "--consolidate": { "consolidation.enabled": true },
  "--consolidate-min-saving=0.3": { "consolidation.minSaving": 0.3 },
  "--consolidate-min-node-age=7s": { "consolidation.minNodeAgeMs": 7000 },
  "--max-node-age=7s": { "lifecycle.maxNodeAgeMs": 7000 },
  "--replace-outdated-nodes": { "lifecycle.replaceOutdated": true },
  "--repair-nodes": { "lifecycle.repair": true },
  "--buy-for-interrupted-nodes=false": { "lifecycle.buyForInterruptions": false },
  "--drain-interrupted-nodes": { "lifecycle.drainInterrupted": true },
  "--consolidate-max-nodes=2": { "consolidation.maxNodes": 2, "consolidation.maxSurplusDrains": 2 },

  "--skip-nodes-with-system-pods=false": { "drain.skipSystemPods": false },
  "--blocking-system-pod-distruption-timeout=7s": { "drain.systemPodTimeoutMs": 7000 },
  "--skip-nodes-with-local-storage=false": { "drain.skipLocalStorage": false },
  "--skip-nodes-with-custom-controller-pods=false": { "drain.skipCustomControllers": false },
  "--min-replica-count=2": { "drain.minReplicas": 2 },
  "--cordon-node-before-terminating=false": { "drain.cordon": false },
  "--node-delete-delay-after-taint=7s": { "drain.delayAfterTaintMs": 7000 },
  "--max-graceful-termination-sec=7": { "drain.maxGraceSeconds": 7 },
  "--drain-priority-config=100:20,-5:60": { "drain.bands": [{ priority: -5, graceSeconds: 60 }, { priority: 100, graceSeconds: 20 }] },
  "--max-pod-eviction-time=7s": { "drain.evictionRetryMs": 7000 },
  "--daemonset-eviction-for-empty-nodes": { "drain.evictDaemonsOfEmptyNodes": true },
  "--daemonset-eviction-for-occupied-nodes=false": { "drain.evictDaemonsOfOccupiedNodes": false },
  "--node-deletion-delay-timeout=7s": { "drain.deletionDelayTimeoutMs": 7000 },
  "--volume-detach-timeout=7s": { "drain.volumeDetachTimeoutMs": 7000 },
  "--load-balancer-drain-delay=7s": { "drain.loadBalancerDelayMs": 7000 },
  "--drain-deadline=7s": { "drain.deadlineMs": 7000 },
  "--surge-lone-replicas": { "drain.surgeLoneReplicas": true },

  "--max-node-provision-time=7s": { "groupDefaults.provisionMs": 7000 },
  "--max-node-startup-time=7s": { "groupDefaults.startupMs": 7000 },
  "--ok-total-unready-count=7": { "health.okUnreadyCount": 7 },
  "--max-total-unready-percentage=7": { "health.maxUnreadyPercent": 7 },
  "--startup-taint=a --ignore-taint=b": { "health.startupTaints": ["a", "b"] },
  "--startup-taint-prefix=a/": { "health.startupTaintPrefixes": ["a/"] },
  "--status-taint=a": { "health.statusTaints": ["a"] },
  "--force-delete-failed-nodes": { "health.forceDeleteFailed": true },
  "--force-delete-unregistered-nodes": { "health.forceDeleteUnregistered": true },

  "--enable-provisioning-requests": { "batch.provisioningRequests.enabled": true },
  "--check-capacity-processor-instance=a": { "batch.provisioningRequests.processorInstance": "a" },
  "--provisioning-request-initial-backoff-time=7s": { "batch.provisioningRequests.initialBackoffMs": 7000 },
  "--provisioning-request-max-backoff-time=7s": { "batch.provisioningRequests.maxBackoffMs": 7000 },
  "--capacity-buffer-controller-enabled": { "batch.buffers.controller": true },
  "--capacity-buffer-pod-injection-enabled": { "batch.buffers.injection": true },
  "--node-autoprovisioning-enabled": { "batch.autoprovisioning.enabled": true, "provider.nodeAutoprovisioningEnabled": true },
  "--max-autoprovisioned-node-group-count=7": { "batch.autoprovisioning.maxGroups": 7 },
  "--autoprovisioning-model-group=a": { "batch.autoprovisioning.modelGroup": "a" },
};

for (const [line, changes] of Object.entries(EFFECTS)) {
  test(`${line} changes ${Object.keys(changes).join(" and ") || "nothing"}`, () => {
    assert.deepEqual(changesBy(line), changes);
  });
}

test("without flags there is no node limit and no rate limit", () => {
  assert.equal(DEFAULTS.get("limits.maxNodes"), Infinity);
  assert.equal(DEFAULTS.get("kube.rateLimit"), undefined);
});

test("no core or ops flag lacks a test of its effect", () => {
  const files = [
    "effects",
    "log",
    "command",
    "../report/status",
    "../report/events",
    "../report/probes",
    "../e2e/process",
  ];
  const tests = files.map((name) => fs.readFileSync(new URL(`${name}.test.ts`, import.meta.url), "utf8")).join();
  const used = new Set(tests.match(/(?<=--)[a-z-]+/g));
  const working = Object.keys(FLAGS).filter((name) => FLAGS[name].support === "works");
  assert.deepEqual(
    working.filter((name) => ["core", "ops"].includes(FLAGS[name].class) && !used.has(name)),
    [],
  );
});
