import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { tofuOrSkip } from "../support/tofu.ts";

test("the two node pool resources differ only in ignoring the size", () => {
  const [fixed, autoscaled] = ["fixed", "autoscaled"].map((name) => {
    const text = fs.readFileSync(
      new URL(`../../deploy/terraform/oke/modules/pools/${name}.tf`, import.meta.url),
      "utf8",
    );
    return text.slice(text.indexOf("\n\n"));
  });
  assert.equal(autoscaled.replace("      node_config_details[0].size,\n", ""), fixed);
  assert.notEqual(autoscaled, fixed);
});

test("the Terraform module", async (t) => {
  const { tofu } = (await tofuOrSkip(t)) ?? {};
  if (!tofu) return;

  await t.test("is formatted", () => tofu(".", "fmt", "-check", "-diff", "-recursive"));

  await t.test("is valid against the real providers' schemas, as the example uses it", async () => {
    await tofu("example", "init");
    assert.match(await tofu("example", "validate"), /^Success! The configuration is valid\.$/m);
  });

  await t.test("makes the pools after a pause, which follows the tags and the policy", async () => {
    const edges = [...(await tofu("example", "graph")).matchAll(/^\s*"(.+)" -> "(.+)"$/gm)];
    const prerequisitesOf = (name) => {
      const found = new Set(edges.map(([, from]) => from).filter((from) => from.endsWith(`.${name} (expand)`)));
      for (const each of found) for (const [, from, to] of edges) if (from === each) found.add(to);
      return [...found].join("\n");
    };
    for (const pool of ["fixed", "autoscaled"]) {
      assert.match(prerequisitesOf(`oci_containerengine_node_pool.${pool}`), /time_sleep\.propagation/);
    }
    assert.match(prerequisitesOf("time_sleep.propagation"), /oci_identity_tag\.this/);
    assert.match(prerequisitesOf("time_sleep.propagation"), /oci_identity_policy\.autoscaler/);
  });

  await t.test("passes its own tests, whole and in parts", async () => {
    await tofu(".", "init");
    assert.match(await tofu(".", "test"), /Success! 7 passed, 0 failed\./);
  });
});
