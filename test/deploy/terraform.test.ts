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

  await t.test("passes its own tests, whole and in parts", async () => {
    await tofu(".", "init");
    assert.match(await tofu(".", "test"), /Success! 7 passed, 0 failed\./);
  });
});
