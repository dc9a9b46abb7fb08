import assert from "node:assert/strict";
import { test } from "node:test";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { CHART, containerOf, documentsIn, helmOrSkip, objectOf, podOf } from "../support/helm.ts";

test("the chart mounts a volume for the history", async (t) => {
  const helm = await helmOrSkip(t);
  if (!helm) return;
  const render = async (history, values) =>
    documentsIn(await helm(["template", "ca", CHART], { autoDiscovery: { clusterName: "prod" }, history, ...values }));
  const flagsOf = (objects) => parseFlags(containerOf(objects).command.slice(1));
  const strategyOf = (objects) => objectOf(objects, "Deployment").spec.strategy;

  await t.test("not by default, nor with the values of an earlier release", async () => {
    for (const objects of [await render(undefined), await render(null), await render({ claimSize: "2Gi" })]) {
      assert.equal(flagsOf(objects)["history-dir"], "");
      assert.deepEqual([podOf(objects).volumes, objectOf(objects, "PersistentVolumeClaim")], [undefined, undefined]);
    }
  });

  await t.test("an emptyDir unless told otherwise", async () => {
    const objects = await render({ enabled: true, maxSize: 500_000_000 });
    const [{ name, mountPath, readOnly }] = containerOf(objects).volumeMounts;
    assert.deepEqual(podOf(objects).volumes, [{ name, emptyDir: {} }]);
    assert.deepEqual([flagsOf(objects)["history-dir"], readOnly], [mountPath, undefined]);
    assert.equal(flagsOf(objects)["history-max-size"], 500_000_000);
    assert.deepEqual([podOf(objects).securityContext, strategyOf(objects)], [undefined, undefined]);
  });

  await t.test("a claim that the image's user can write, and that the old pod lets go of first", async () => {
    const securityContext = { runAsNonRoot: true };
    const objects = await render({ enabled: true, claimSize: "2Gi", storageClassName: "gp3" }, { securityContext });
    const { metadata, spec } = objectOf(objects, "PersistentVolumeClaim");
    assert.equal(podOf(objects).volumes[0].persistentVolumeClaim.claimName, metadata.name);
    assert.deepEqual([spec.resources.requests.storage, spec.storageClassName], ["2Gi", "gp3"]);
    assert.deepEqual(podOf(objects).securityContext, { runAsNonRoot: true, fsGroup: 65532 });
    assert.deepEqual(strategyOf(objects).rollingUpdate, { maxSurge: 0, maxUnavailable: 1 });
  });

  await t.test("the user's own volume and group", async () => {
    const volume = { persistentVolumeClaim: { claimName: "shared" } };
    const objects = await render({ enabled: true, volume }, { replicaCount: 2, securityContext: { fsGroup: 0 } });
    assert.deepEqual(podOf(objects).volumes, [{ name: "bellows-history", ...volume }]);
    assert.deepEqual([podOf(objects).securityContext, strategyOf(objects)], [{ fsGroup: 0 }, undefined]);
  });

  await t.test("values that cannot work are refused", async () => {
    await assert.rejects(render(true), /history is a map/);
    await assert.rejects(render({ enabled: true, claimSize: "2Gi" }, { replicaCount: 2 }), /ReadWriteMany/);
    await assert.rejects(render({ enabled: true, claimSize: "2Gi", volume: { emptyDir: {} } }), /not both/);
  });
});
