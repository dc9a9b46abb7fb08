import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { Churn } from "../../src/providers/rancher/churn.ts";
import { readConfig } from "../../src/providers/rancher/config.ts";
import { ANNOTATION_PREFIX, templateOf } from "../../src/providers/rancher/pools.ts";
import { temporaryFolder } from "../support/processes.ts";
import { providerContext } from "../support/provider-context.ts";

const folder = temporaryFolder("rancher");
after(folder.remove);

const CLEAN =
  "url: https://rancher.invalid/\ntoken: token-a:secret\nclusterName: prod\nclusterNamespace: fleet-default\n";
const EXPECTED = {
  url: "https://rancher.invalid/",
  token: "token-a:secret",
  clusterName: "prod",
  clusterNamespace: "fleet-default",
  machineVersion: undefined,
};

function read(content, env = {}) {
  const cloudConfig = path.join(folder.dir, "config.yaml");
  fs.writeFileSync(cloudConfig, content);
  return readConfig(providerContext({ flags: { cloudConfig }, env }));
}

for (const [form, content] of [
  ["a BOM and CRLF", `\uFEFF${CLEAN.replaceAll("\n", "  \r\n")}`],
  ["UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le")],
  ["keys in capitals, and unknown ones", `${CLEAN.replace(/^\w+/gm, (key) => key.toUpperCase())}other: 1\n`],
  ["a token that ends in a newline", CLEAN.replace("token: ", "token: |\n  ")],
]) {
  test(`a config file with ${String(form)} reads as a clean one`, async () =>
    assert.deepEqual(await read(content), EXPECTED));
}

test("variables win over the file unless they are blank", async () => {
  const env = { RANCHER_URL: " ", RANCHER_TOKEN: "other\n", RANCHER_CLUSTER_NAME: "staging" };
  assert.deepEqual(await read(CLEAN, env), { ...EXPECTED, token: "other", clusterName: "staging" });
});

for (const [fault, content, message] of [
  ["no namespace", CLEAN.replace(/clusterNamespace.*/, ""), /config.yaml: clusterNamespace is missing$/],
  ["no token", CLEAN.replace(/token:.*/, ""), /token is missing, and RANCHER_TOKEN is not set/],
  ["a URL of another scheme", CLEAN.replace("https", "ftp"), /config.yaml: url must be an https/],
  ["a name that is no name", CLEAN.replace("prod", "My Cluster"), /clusterName must be lower-case/],
  ["a token in two words", CLEAN.replace("token-a", "Bearer token-a"), /token must be one word/],
]) {
  test(`a config file with ${fault} is refused, and the token is not shown`, async () => {
    await assert.rejects(read(content), (error) => {
      assert.match(error.message, message);
      return error.name === "InputError" && !error.message.includes("secret");
    });
  });
}

test("the next node needs no storage annotation, and has the pool's system, labels and taints", () => {
  const sizes = { [`${ANNOTATION_PREFIX}resource-cpu`]: "2", [`${ANNOTATION_PREFIX}resource-memory`]: "1Ki" };
  const pool = {
    machineOS: "windows",
    labels: { "kubernetes.io/arch": "arm64" },
    taints: [{ key: "a", effect: "NoExecute" }],
  };
  const { allocatable, labels, taints } = templateOf({ ...pool, machineDeploymentAnnotations: sizes }, []);
  assert.deepEqual(allocatable, { cpu: 2000, memory: 1024, pods: 110 });
  assert.deepEqual(labels, { "kubernetes.io/os": "windows", "kubernetes.io/arch": "arm64" });
  assert.deepEqual(taints, [{ key: "a", value: "", effect: "NoExecute" }]);
});

// Each reading lists Machines by letter, in capitals once they are nodes. The target is 2.
for (const [behaviour, readings, failed] of [
  ["two Machines lost at once get their second chance", ["ab", "", "cd"], ""],
  ["a lost replacement dooms the next, but not a Machine that is still booting", ["ab", "ac", "ad"], "d"],
  ["a replacement that becomes a node clears the record", ["ab", "cd", "ef", "Ef"], ""],
]) {
  test(behaviour, () => {
    const churn = new Churn();
    const machineOf = (letter) => ({ id: letter.toLowerCase(), nodeName: /[A-Z]/.test(letter) ? letter : undefined });
    const { machines } = readings.map((letters) => churn.follow(letters.split("").map(machineOf), 2)).at(-1);
    assert.equal(machines.map(({ id, failure }) => (failure ? id : "")).join(""), failed);
  });
}
