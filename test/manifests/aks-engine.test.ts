import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, describe, test } from "node:test";
import { OPTIONS, renderAksEngine } from "../../src/cli/commands/manifest.ts";
import { parseFlags } from "../../src/cli/flags/parse.ts";
import { parseArguments } from "../../src/cli/flags/syntax.ts";
import { clusterIdOf } from "../../src/manifests/aks-engine/scale-set-name.ts";
import { CLUSTER_ROLE_RULES, ROLE_RULES } from "../../src/manifests/rbac.ts";
import { apiModel, bounds, readManifest } from "../support/aks-engine.ts";
import { runBellows } from "../support/bellows.ts";
import { temporaryFolder } from "../support/processes.ts";

const IMAGE = "--image=registry.example/bellows:1";
const ADDON = "$.properties.orchestratorProfile.kubernetesConfig.addons[1]";
const { dir, remove } = temporaryFolder("aks");
after(remove);

function save(content, name = "apimodel.json") {
  const plain = typeof content === "string" || Buffer.isBuffer(content);
  fs.writeFileSync(path.join(dir, name), plain ? content : JSON.stringify(content, null, 2));
  return path.join(dir, name);
}

const text = (content, ...args) => renderAksEngine(save(content), parseArguments(OPTIONS, args));

async function render(parts, ...args) {
  const { output, warnings } = await text(apiModel(parts), ...args);
  const manifest = readManifest(output);
  const env = Object.fromEntries(manifest.container.env.map(({ name, value }) => [name, value]));
  return { ...manifest, env, nodes: parseFlags(manifest.flags).nodes, warnings: warnings.join("\n") };
}

const inAvailabilitySet = (name) => ({ name, count: 2, availabilityProfile: "AvailabilitySet" });

test("cluster ids are those that AKS Engine computes", () => {
  const ids = { foo: "28513887", foo_master: "24569115", myprefix2: "24789876", pool1: "49584119", p285: "06875773" };
  assert.deepEqual(Object.keys(ids).map(clusterIdOf), Object.values(ids));
});

describe("pools", () => {
  const [LINUX, WINDOWS] = ["k8s-linux-30819786-vmss", "3081k8s01"];
  // biome-ignore format: one case a line
  const cases = [
    ["with no list, every pool is held at its count", {}, [`3:3:${LINUX}`, `2:2:${WINDOWS}`]],
    ["a list leaves the other pools alone", { addon: { pools: [bounds("win", "0", "9")] } }, [`0:9:${WINDOWS}`]],
    ["a bound left out is the count", { addon: { pools: [bounds("linux", "1"), bounds("win", "", "5")] } }, [`1:3:${LINUX}`, `2:5:${WINDOWS}`]],
    ["old bounds move to the first pool", { addon: { config: { "min-nodes": "1", "max-nodes": "5" } } }, [`1:5:${LINUX}`, `2:2:${WINDOWS}`]],
    ["a list wins over old bounds", { addon: { config: { "max-nodes": "5" }, pools: [{ name: "linux" }] } }, [`3:3:${LINUX}`]],
    ["vmssName needs no dnsPrefix", { properties: { masterProfile: {}, agentPoolProfiles: [{ name: "a", count: 1, vmssName: "mine" }] } }, ["1:1:mine"]],
    ["with no master, the first pool names the cluster", { properties: { masterProfile: null, agentPoolProfiles: [{ name: "pool1", count: 1 }] } }, ["1:1:k8s-pool1-49584119-vmss"]],
    ["the dnsPrefix may come late", { properties: { masterProfile: { dnsPrefix: "" } } }, [`3:3:${LINUX}`, `2:2:${WINDOWS}`], "--dns-prefix=myprefix1"],
    ["Windows pools may have their old names", {}, [`3:3:${LINUX}`, "2:2:30819k8s901"], "--old-windows-names"],
  ];
  for (const [behaviour, parts, nodes, ...args] of cases) {
    test(behaviour, async () => assert.deepEqual((await render(parts, ...args)).nodes, nodes));
  }
});

test("the command has the addon's 34 defaults", async () => {
  const expected = `logtostderr=true cloud-provider=azure namespace=kube-system scan-interval=1m v=3 stderrthreshold=2
    expendable-pods-priority-cutoff=-10 ignore-daemonsets-utilization=false ignore-mirror-pods-utilization=false
    max-autoprovisioned-node-group-count=15 node-autoprovisioning-enabled=false max-empty-bulk-delete=10
    max-failing-time=15m0s max-inactivity=10m0s max-graceful-termination-sec=600 max-node-provision-time=15m0s
    max-nodes-total=0 max-total-unready-percentage=45 ok-total-unready-count=3 memory-total=0:6400000
    min-replica-count=0 scale-down-enabled=true scale-down-candidates-pool-ratio=0.1
    scale-down-candidates-pool-min-count=50 scale-down-non-empty-candidates-count=30 scale-down-delay-after-add=10m0s
    scale-down-delay-after-delete=1m scale-down-delay-after-failure=3m0s scale-down-unneeded-time=10m0s
    scale-down-unready-time=20m0s scale-down-utilization-threshold=0.5 skip-nodes-with-local-storage=false
    skip-nodes-with-system-pods=true unremovable-node-recheck-timeout=5m0s new-pod-scale-up-delay=0s
    write-status-configmap=true balance-similar-node-groups=true legacy-stderr-threshold-behavior=true`.split(/\s+/);
  const { flags } = await render();
  const options = flags.filter((flag) => !flag.startsWith("--nodes=")).map((flag) => flag.slice(2));
  assert.deepEqual(options.toSorted(), expected.toSorted());
});

test("config overrides the defaults, an empty value keeps one, and other flags pass with a warning", async () => {
  const config = { "scan-interval": "10s", v: "", expander: "priority", "user-agent": "a: #b\n$(ARM_CLIENT_SECRET)" };
  const { flags, warnings } = await render({ addon: { config } }, IMAGE);
  const expected = ["--scan-interval=10s", "--v=3", "--expander=priority", "--user-agent=a: #b\n$$(ARM_CLIENT_SECRET)"];
  assert.deepEqual(
    flags.filter((flag) => /^--(scan-interval|v|expander|user-agent)=/.test(flag)),
    expected,
  );
  assert.match(warnings, /config\.expander: AKS Engine ignores this key, but Bellows obeys it/);
});

test("every object carries the mode, and the roles are Bellows's", async () => {
  for (const [mode, expected] of [
    [undefined, "EnsureExists"],
    ["Reconcile", "Reconcile"],
  ]) {
    const { objects } = await render({ addon: { mode } });
    assert.deepEqual(
      objects.map(({ kind, metadata }) => [kind, metadata.name, metadata.labels["addonmanager.kubernetes.io/mode"]]),
      ["ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Deployment"].map((kind) => [
        kind,
        "cluster-autoscaler",
        expected,
      ]),
    );
    assert.deepEqual([objects[1].rules, objects[3].rules], [CLUSTER_ROLE_RULES, ROLE_RULES]);
  }
});

test("container overrides lie over the defaults, and an image that is not Bellows earns a warning", async () => {
  const image = "mcr.example/oss/kubernetes/autoscaler/cluster-autoscaler:v1.22.1";
  const parts = {
    addon: { containers: [{ name: "cluster-autoscaler", image, cpuLimits: "1", memoryRequests: "200Mi" }] },
  };
  const { container, warnings } = await render(parts);
  assert.deepEqual(container.resources, {
    requests: { cpu: "100m", memory: "200Mi" },
    limits: { cpu: "1", memory: "300Mi" },
  });
  assert.equal(container.image, image);
  assert.match(warnings, /is Cluster Autoscaler's image/);
  const overridden = await render(parts, IMAGE);
  assert.deepEqual([overridden.container.image, overridden.warnings], ["registry.example/bellows:1", ""]);
  assert.match((await render()).warnings, /no image is named/);
});

test("managed identity is on where AKS Engine turns it on, and brings the host's network", async () => {
  const cases: [object, boolean][] = [
    [{}, true],
    [{ kubernetesConfig: { useManagedIdentity: false } }, false],
    [{ properties: { masterProfile: { dnsPrefix: "abc", availabilityProfile: "VirtualMachineScaleSets" } } }, false],
    [{ addon: { config: { "max-nodes": "5" } } }, false],
    [{ addon: { config: { "max-nodes": "5" } }, kubernetesConfig: { useManagedIdentity: true } }, true],
  ];
  for (const [parts, on] of cases) {
    const { env, pod } = await render(parts);
    const seen = [env.ARM_USE_MANAGED_IDENTITY_EXTENSION, pod.hostNetwork ?? false, pod.volumes.length];
    assert.deepEqual(seen, [String(on), on, on ? 2 : 1], JSON.stringify(parts));
  }
});

test("the location chooses the cloud", async () => {
  const clouds = {
    "China North 2": "AzureChinaCloud",
    usdodeast: "AzureUSGovernmentCloud",
    germanywestcentral: "AzurePublicCloud",
  };
  for (const [location, cloud] of Object.entries(clouds))
    assert.equal((await render({ location })).env.ARM_CLOUD, cloud);
  assert.equal((await render({}, "--location=usgovtexas")).env.ARM_CLOUD, "AzureUSGovernmentCloud");
});

test("every release that AKS Engine last deployed is taken, however it is written", async () => {
  const { objects } = await render();
  for (const orchestratorProfile of [
    ...["1.20", "v1.21", "1.24", ""].map((orchestratorRelease) => ({ orchestratorRelease })),
    ...["1.20.15", "v1.23.17", "1.24.0-rc.1"].map((orchestratorVersion) => ({ orchestratorVersion })),
  ]) {
    assert.deepEqual((await render({ orchestratorProfile })).objects, objects);
  }
});

test("a slow start does not count against the liveness probe", async () => {
  const { startupProbe, livenessProbe } = (await render({ addon: { config: { address: ":9000" } } })).container;
  assert.deepEqual(livenessProbe.httpGet, { path: "/health-check", port: 9000 });
  assert.deepEqual(startupProbe, { ...livenessProbe, failureThreshold: 30 });
});

test("availability sets go by their pools' names, with the deployment's name and parameters from Secrets", async () => {
  const agentPoolProfiles = [inAvailabilitySet("a"), { ...inAvailabilitySet("win"), osType: "Windows" }];
  const addon = { pools: [bounds("a", "1", "5"), bounds("win")] };
  const { nodes, env, pod, container, warnings } = await render({
    addon,
    properties: { agentPoolProfiles, masterProfile: {} },
  });
  assert.deepEqual([nodes, env.ARM_VM_TYPE], [["1:5:a", "2:2:win"], "standard"]);
  assert.deepEqual(
    container.env.filter(({ name }) => /VM_TYPE|DEPLOYMENT/.test(name)).map(({ valueFrom }) => valueFrom),
    [undefined, { secretKeyRef: { name: "cluster-autoscaler-azure", key: "Deployment" } }],
  );
  const { name, secret } = pod.volumes.at(-1);
  const { mountPath } = container.volumeMounts.find((mount) => mount.name === name);
  assert.deepEqual(
    [secret.secretName, secret.items[0].key, `${mountPath}/${secret.items[0].path}`],
    ["cluster-autoscaler-azure-deploy-parameters", "deploy-parameters", "/var/lib/azure/azuredeploy.parameters.json"],
  );
  assert.match(warnings, /make the Secrets cluster-autoscaler-azure and cluster-autoscaler-azure-deploy-parameters/);
});

test("an addon that is off or absent renders nothing, and says so", async () => {
  for (const parts of [
    { addon: { enabled: false } },
    { addon: { enabled: null } },
    { kubernetesConfig: { addons: [] } },
  ]) {
    const { output, warnings } = await text(apiModel(parts));
    assert.deepEqual(
      [output, warnings],
      ["", ["the cluster-autoscaler addon is not enabled, so there is nothing to render"]],
    );
  }
});

test("a model reads the same however it was saved or its fields are spelled", async () => {
  const clean = JSON.stringify(apiModel({ addon: { mode: "Reconcile", pools: [bounds("linux", "1", "7")] } }), null, 2);
  const variants = [
    `\uFEFF${clean.replaceAll("\n", "\r\n")}`,
    Buffer.from(`\uFEFF${clean}`, "utf16le"),
    Buffer.from(`\uFEFF${clean}`, "utf16le").swap16(),
    clean.replace(/"\w+":/g, (key) => key.toUpperCase()),
    clean.replace('"7"', "7").replace('"1"', '" 1 "').replace("Reconcile", "reconcile"),
  ];
  const expected = await text(clean);
  for (const variant of variants) assert.deepEqual(await text(variant), expected);
});

describe("an invalid model is refused with its JSON path", () => {
  const agents = (...agentPoolProfiles) => ({ properties: { agentPoolProfiles } });
  const container = (fields) => ({ addon: { containers: [{ name: "cluster-autoscaler", ...fields }] } });
  // biome-ignore format: one case a line
  const cases: [object, string, ...string[]][] = [
    [{ apiVersion: "2017-07-01" }, "$.apiVersion: must be vlabs"],
    [{ addon: { name: null } }, `${ADDON}.name: is missing`],
    [{ addon: { mode: "Always" } }, `${ADDON}.mode: must be EnsureExists or Reconcile`],
    [{ addon: { enabled: "maybe" } }, `${ADDON}.enabled: must be true or false`],
    [{ addon: { enabld: true } }, `${ADDON}.enabld: unknown field`],
    [{ addon: { Mode: "Reconcile", mode: "EnsureExists" } }, `${ADDON}: has both Mode and mode`],
    [{ addon: { data: "YQ==" } }, `${ADDON}.data: replaces the addon's settings`],
    [{ addon: { pools: {} } }, `${ADDON}.pools: must be a list`],
    [{ addon: { pools: [bounds("Linux")] } }, `${ADDON}.pools[0].name: must name an agent pool: linux, win`],
    [{ addon: { pools: [bounds("win"), bounds("win")] } }, `${ADDON}.pools[1].name: pool win is listed twice`],
    [{ addon: { pools: [bounds("win", "1.5")] } }, `${ADDON}.pools[0].config.min-nodes: must be a whole number`],
    [{ addon: { pools: [bounds("win", "3")] } }, `${ADDON}.pools[0].config: min-nodes (3) exceeds max-nodes (2)`],
    [{ addon: { pools: [{ name: "win", config: { max: "3" } }] } }, `${ADDON}.pools[0].config.max: unknown field`],
    [{ addon: { config: { "scan-interval": "10" } } }, `${ADDON}.config.scan-interval: --scan-interval: `],
    [{ addon: { config: { "scan-intervall": "1m" } } }, `${ADDON}.config.scan-intervall: unknown flag`],
    [{ addon: { config: { namespace: "x" } } }, `${ADDON}.config.namespace: is set by the addon itself`],
    [{ addon: { config: { "namespace=x": "y" } } }, `${ADDON}.config.namespace=x: is not the name of a flag`],
    [{ addon: { config: { expander: "grpc" } } }, `${ADDON}.config: --expander=grpc needs`],
    [container({ memoryLimits: "1GB" }), `${ADDON}.containers[0].memoryLimits: must be a quantity`],
    [container({ cpuRequests: "1" }), `${ADDON}.containers[0]: cpuRequests (1) exceeds cpuLimits (100m)`],
    [container({ name: "other" }), `${ADDON}.containers[0].name: must be cluster-autoscaler`],
    [agents(), "$.properties.agentPoolProfiles: must list at least one"],
    [agents({ name: "Pool", count: 1 }), "$.properties.agentPoolProfiles[0].name: must be 1 to 12"],
    [agents({ name: "a", count: 1 }, { name: "a", count: 1 }), "$.properties.agentPoolProfiles[1].name: another pool"],
    [agents({ name: "a", count: 0 }), "$.properties.agentPoolProfiles[0].count: must be from 1 to 1000"],
    [agents({ name: "a", count: 1 }, inAvailabilitySet("b")), "$.properties.agentPoolProfiles[1].availabilityProfile: must be VirtualMachineScaleSets, like"],
    [agents(inAvailabilitySet("a"), { name: "b", count: 1 }), "$.properties.agentPoolProfiles[1].availabilityProfile: must be AvailabilitySet, like"],
    [agents(inAvailabilitySet("a")), "$.properties.agentPoolProfiles[0].availabilityProfile: AKS Engine refuses the addon", "--write-model=-"],
    [{ orchestratorProfile: { orchestratorRelease: "1.19" } }, "$.properties.orchestratorProfile.orchestratorRelease: is 1.19, but Bellows needs Kubernetes 1.20"],
    [{ orchestratorProfile: { orchestratorRelease: "1.9" } }, "$.properties.orchestratorProfile.orchestratorRelease: is 1.9, but"],
    [{ orchestratorProfile: { orchestratorVersion: "v1.18.20" } }, "$.properties.orchestratorProfile.orchestratorVersion: is v1.18.20, but"],
    [{ orchestratorProfile: { orchestratorVersion: "latest" } }, "$.properties.orchestratorProfile.orchestratorVersion: must be a version"],
    [{ properties: { customCloudProfile: {} } }, "$.properties.customCloudProfile: Bellows does not support"],
    [{ location: "germanycentral" }, "$.location: germanycentral is in the German cloud"],
    [{}, "$.location: germanynortheast is in the German cloud", "--location=Germany Northeast"],
    [{ addon: { config: { "node-autoprovisioning-enabled": "true" } } }, `${ADDON}.config.node-autoprovisioning-enabled: the azure provider cannot`],
    [{ addon: { config: { "node-autoprovisioning-enabled": "T" } } }, `${ADDON}.config.node-autoprovisioning-enabled: the azure provider`],
    [{ properties: { masterProfile: { dnsPrefix: "" } } }, "$.properties.masterProfile.dnsPrefix: is empty"],
    [{ properties: { masterProfile: { dnsPrefix: "1st" } } }, "$.properties.masterProfile.dnsPrefix: must be 3 to 45"],
    [{}, "$.properties.masterProfile.dnsPrefix: is myprefix1, but the command line says other", "--dns-prefix=other"],
  ];
  for (const [parts, message, ...args] of cases) {
    test(message.replace(ADDON, "addon"), () =>
      assert.rejects(text(apiModel(parts), ...args), (error) => error.message.includes(`apimodel.json: ${message}`)),
    );
  }

  test("broken JSON is refused with its line, and none of it is quoted", async () => {
    for (const broken of [
      '{\n"a": 1,\n"secret": hunter2\n}',
      '{\n"a": 1,\n"secret" "hunter2"\n}',
      '{"a":\n[\n"hunter2",]}',
    ]) {
      await assert.rejects(
        text(broken),
        ({ message }) => /line 3: not valid JSON/.test(message) && !/hunter/.test(message),
      );
    }
  });
});

describe("the command", () => {
  test("writes nothing for an invalid model", async () => {
    const [model, target] = [save(apiModel({ addon: { mode: "x" } })), path.join(dir, "never.json")];
    const { code, stdout, stderr } = await runBellows(["manifest", "aks-engine", model, `--write-model=${target}`]);
    assert.deepEqual([code, stdout, fs.existsSync(target)], [2, "", false]);
    assert.match(stderr, /addons\[1\]\.mode: must be/);
  });

  test("writes the manifest back as the addon's data, and keeps the model that it replaces", async () => {
    const addon = { pools: [bounds("win", "1", "4")], config: { v: "1" }, containers: [] };
    const original = apiModel({ addon, properties: { masterProfile: { dnsPrefix: "" } } });
    const file = save(original);
    const args = ["manifest", "aks-engine", file, IMAGE, "--dns-prefix=myprefix1", "--write-model", file];
    assert.equal((await runBellows(args)).code, 0);

    const written = JSON.parse(fs.readFileSync(file, "utf8"));
    const { data } = written.properties.orchestratorProfile.kubernetesConfig.addons[1];
    assert.deepEqual(written, apiModel({ addon: { data }, properties: { masterProfile: { dnsPrefix: "myprefix1" } } }));
    assert.ok(readManifest(atob(data)).flags.includes("--nodes=1:4:3081k8s01"));
    assert.match(atob(data), /^ {2}ClientSecret: <clientSec>$/m);
    assert.deepEqual(JSON.parse(fs.readFileSync(`${file}.bak`, "utf8")), original);
    assert.equal(fs.statSync(file).mode & 0o777, 0o600);
  });
});
