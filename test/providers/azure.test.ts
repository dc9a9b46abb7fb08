import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createPrivateKey } from "node:crypto";
import { describe, test } from "node:test";
import forge from "node-forge";
import { GIB } from "../../src/model/quantity.ts";
import { createProvider } from "../../src/providers/azure/index.ts";
import { sizeFromName } from "../../src/providers/azure/size-names.ts";
import { FakeAzure, SPOT_STOCK_OUT, STOCK_OUT } from "../fakes/azure.ts";
import { CLIENT_ID, CLIENT_SECRET, FEDERATED_TOKEN, SUBSCRIPTION, TENANT } from "../fakes/azure-auth.ts";
import { RESOURCE_GROUP } from "../fakes/azure-model.ts";
import { loopbackCertificate } from "../support/fake-server.ts";
import { ManualClock, providerContext, recordingLog, scratchFile } from "../support/provider-context.ts";
import { idleCallsPerMinute, providerContract, REVISIONS, verdict } from "../support/provider-contract.ts";
import { eventually } from "../support/wait.ts";

const { signal } = new AbortController();
const TAG = "k8s.io_cluster-autoscaler_node-template_";
const PUBLIC = "https://management.azure.com";
const MIX = ["Standard_D4s_v5", "Standard_E4s_v5"];
const WINDOWS = { osProfile: { windowsConfiguration: {} } };

/** A fake with these scale sets, and the means to run providers over it. By default every set is named in a flag. */
async function setUp(t, sets = {}, certificate = loopbackCertificate()) {
  const azure = await FakeAzure.start(certificate);
  t.after(() => {
    azure.close();
    assert.deepEqual(azure.server.surprises, []);
  });
  for (const [name, spec] of Object.entries(sets)) azure.addGroup(name, spec);
  const [clock, log, nodes] = [new ManualClock(), recordingLog(), new Map()];
  async function start(env = {}, flags = {}) {
    flags = { nodes: azure.sets.map(({ name }) => `0:500:${name}`), ...flags };
    const provider = await createProvider(
      providerContext({ flags, env: { ...azure.env, ...env }, clock, log, nodes: () => nodes }),
    );
    t.after(() => provider.close());
    const all = () => provider.observe(signal);
    return {
      provider,
      all,
      one: async () => (await all())[0],
      grow: async (from, to) => verdict(await clock.skipSleeps(() => provider.grow("a", { from, to }, signal))),
      trim: async (from, to) => verdict(await provider.trim("a", { from, to }, signal)),
      remove: async (ids) => verdict(await provider.remove("a", ids, signal)),
    };
  }
  return { azure, clock, log, nodes, start };
}

const describeSet = async (t, spec, env) => (await (await setUp(t, { a: spec })).start(env)).one();

for (const { mode, flexible, launchError } of [
  { mode: "Uniform", flexible: false, launchError: STOCK_OUT },
  { mode: "Flexible", flexible: true, launchError: { ...STOCK_OUT, at: "machine" } },
]) {
  providerContract(
    `azure, ${mode}`,
    async (groups, clock) => {
      const azure = await FakeAzure.start();
      azure.pageSize = 3;
      for (const { name, size } of groups) azure.addGroup(name, { size, flexible });
      const nodes = groups.map(({ name, min, max }) => `${min}:${max}:${name}`);
      const env = { ...azure.env, AZURE_RETAIL_PRICES_URL: "off" };
      return {
        provider: await createProvider(providerContext({ flags: { nodes }, env, clock })),
        faults: azure.faults,
        target: azure.target,
        machines: azure.machines,
        settle: () => azure.settle(),
        resize: (name, target) => azure.resize(name, target),
        stockOut: (name) => void (azure.group(name).launchError = launchError),
        breakGroup: (name) => void (azure.group(name).unreadable = true),
        freezeReads: () => azure.freezeReads(),
        mixTypes(name) {
          const vmSizes = MIX.map((size) => ({ name: size }));
          Object.assign(azure.group(name), { sku: "Mix", properties: { skuProfile: { vmSizes } } });
          return MIX;
        },
        spreadZones(name) {
          Object.assign(azure.group(name), { zones: ["3", "1"] });
          return ["westeurope-1", "westeurope-3"];
        },
        fallBack: (name) => void (azure.group(name).launchError = SPOT_STOCK_OUT),
        changeTemplate: (name) => azure.changeImage(name),
        startRoll: (name) => azure.changeImage(name, "Rolling"),
        close: () => azure.close(),
      };
    },
    {},
    ["passingError", "mixedTypes", "severalZones", "fallBack", ...REVISIONS],
  );
}

describe("outdated and evicted machines", () => {
  const LATEST = { storageProfile: { imageReference: { id: "/galleries/nodes/images/linux" } } };
  const PROTECTED = { latestModelApplied: false, protectionPolicy: { protectFromScaleSetActions: true } };
  for (const [behaviour, spec, properties, outdated] of [
    ["a machine that is protected from its set's actions is not marked", {}, PROTECTED, undefined],
    ["a Flexible set's machine of another size is", { flexible: true }, { hardwareProfile: { vmSize: MIX[1] } }, true],
    ["a Flexible set that follows the latest image marks none", { flexible: true, profile: LATEST }, {}, undefined],
  ]) {
    test(behaviour, async (t) => {
      const { azure, start } = await setUp(t, { a: { size: 1, ...spec } });
      azure.group("a").vms[0].properties = properties;
      assert.equal((await (await start()).one()).instances[0].outdated, outdated);
    });
  }

  test("a pool of AKS is left to AKS, though its upgrade mode is Manual", async (t) => {
    const { azure, start } = await setUp(t, { a: { size: 1, tags: { "aks-managed-poolName": "a" } } });
    assert.equal((await (await start()).one()).rollingItself, undefined);
    azure.changeImage("a");
    assert.match((await (await start()).one()).rollingItself, /AKS/);
  });

  test("a deallocated machine was evicted only if it is a spot machine", async (t) => {
    const { azure, start } = await setUp(t, { a: { size: 1, profile: { priority: "Spot" } }, b: { size: 1 } });
    for (const { vms } of azure.sets) vms[0].instanceView = { statuses: [{ code: "PowerState/deallocated" }] };
    const groups = await (await start()).all();
    assert.deepEqual(
      groups.map(({ instances }) => instances[0].interruption?.reclaimed),
      [true, undefined],
    );
  });
});

describe("finding scale sets", () => {
  const summary = (groups) => groups.map(({ id, min, max, error }) => `${id} ${error ?? `${min}..${max}`}`);

  test("discovery needs every flag's tags, bounds in tags win, and a bad bound fails alone", async (t) => {
    const ours = { cluster: "prod", auto: "yes" };
    const { start } = await setUp(t, {
      plain: { tags: ours },
      bounded: { tags: { ...ours, Min: " 0", max: "20" } },
      broken: { tags: { ...ours, max: "many" } },
      Named: { tags: { ...ours, max: "20" } },
      half: { tags: { cluster: "prod" } },
    });
    const nodeGroupAutoDiscovery = ["label:cluster=prod,min=1,max=9", "label:auto=yes,min=2,max=12"];
    const { all } = await start({}, { nodes: ["3:4:named", "0:1:gone"], nodeGroupAutoDiscovery });
    assert.deepEqual(summary(await all()), [
      "plain 2..9",
      "bounded 0..20",
      'broken tag max: "many" is not a whole number of 0 or more',
      "named 3..4",
      `gone resource group ${RESOURCE_GROUP} has no scale set gone`,
    ]);
  });

  test("a machine's provider id is its node's, whatever case Azure sends", async (t) => {
    const { azure, start } = await setUp(t, { a: { size: 1 }, b: { size: 1, flexible: true } });
    const providerIds = (await (await start()).all()).map(({ instances }) => instances[0].providerId);
    assert.deepEqual(
      providerIds,
      azure.nodes().map(({ providerID }) => providerID),
    );
  });

  test("idle, 100 sets of 10 machines cost at most 10 calls a minute", async (t) => {
    const { azure, clock, start } = await setUp(t);
    for (let index = 0; index < 100; index++) azure.addGroup(`set-${index}`, { size: 10 });
    const calls = await idleCallsPerMinute((await start()).provider, azure.faults, clock);
    t.diagnostic(`${calls} calls a minute`);
    assert.ok(calls <= 10, `${calls}`);
  });

  test("an evicted spot machine shows once its node goes, ahead of the caches", async (t) => {
    const { azure, nodes, start } = await setUp(t, { a: { size: 2, profile: { priority: "Spot" } } });
    for (const { name, providerID } of azure.nodes()) nodes.set(name, { providerId: providerID });
    const { one } = await start();
    await one();
    nodes.delete(azure.nodes()[1].name);
    azure.resize("a", 1);
    azure.settle();
    assert.equal((await one()).instances.length, 1);
    assert.equal((await one()).target, 1);
  });
});

describe("configuration and signing in", () => {
  const BLANK = {
    ARM_SUBSCRIPTION_ID: "",
    ARM_RESOURCE_GROUP: " ",
    ARM_TENANT_ID: "",
    ARM_CLIENT_ID: "",
    ARM_CLIENT_SECRET: "\n",
  };
  const { key, cert } = loopbackCertificate();
  const lockedKey = createPrivateKey(key).export({
    type: "pkcs8",
    format: "pem",
    cipher: "aes-256-cbc",
    passphrase: "open",
  });
  const certificate = (name, pem) => ({ ARM_CLIENT_SECRET: "", ARM_CLIENT_CERT_PATH: scratchFile(name, pem) });
  function pfx(name, password, ...options) {
    const args = ["pkcs12", "-export", "-in", scratchFile("both.pem", key + cert), "-passout", `pass:${password}`];
    return { ...certificate(name, execFileSync("openssl", [...args, ...options])), ARM_CLIENT_CERT_PASSWORD: password };
  }
  const AS_WINDOWS_DOES = ["-keypbe", "PBE-SHA1-3DES", "-certpbe", "PBE-SHA1-3DES", "-macalg", "sha1"];
  const AS_OLD_OPENSSL_DOES = ["-legacy"];
  /** An absent password derives other keys than an empty one, and the openssl command cannot write it. */
  function pfxWithoutPassword() {
    const { pkcs12, pki, asn1 } = forge;
    const file = pkcs12.toPkcs12Asn1(pki.privateKeyFromPem(key), pki.certificateFromPem(cert), undefined, {
      algorithm: "3des",
    });
    return Buffer.from(asn1.toDer(file).getBytes(), "latin1");
  }
  function otherCertificate() {
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=other -keyout".split(" ");
    return scratchFile(
      "other.pem",
      execFileSync("openssl", [...request, scratchFile("other.key", "")], { stdio: "pipe" }),
    );
  }
  // The SDK reads this one from the process. It stays set, so that nothing here can ask a real metadata server.
  const useMetadataOf = (azure) => (process.env.AZURE_POD_IDENTITY_AUTHORITY_HOST = azure.metadata.url);
  const webhook = {
    ARM_CLIENT_ID: "overruled",
    AZURE_CLIENT_ID: CLIENT_ID,
    AZURE_FEDERATED_TOKEN_FILE: scratchFile("projected", `${FEDERATED_TOKEN}\n`),
  };
  const workload = { ...webhook, ARM_USE_WORKLOAD_IDENTITY_EXTENSION: "true" };
  const AZURE_ONLY = { ARM_TENANT_ID: "", ARM_CLIENT_ID: "", AZURE_TENANT_ID: TENANT, AZURE_CLIENT_ID: CLIENT_ID };

  for (const [behaviour, env, caller] of [
    [
      "a secret may end in a newline",
      { ARM_CLIENT_SECRET: `${CLIENT_SECRET}\n`, ARM_TENANT_ID: `${TENANT}\n` },
      `secret for ${PUBLIC}`,
    ],
    [
      "a certificate signs in",
      certificate("open.pem", (key + cert).replaceAll("\n", "\r\n")),
      `certificate for ${PUBLIC}`,
    ],
    [
      "its key may have a password",
      { ...certificate("locked.pem", cert + lockedKey), ARM_CLIENT_CERT_PASSWORD: "open" },
      `certificate for ${PUBLIC}`,
    ],
    ["it may be a PFX file", pfx("aes.pfx", "open"), `certificate for ${PUBLIC}`],
    ["or one from Windows, with no password", pfx("3des.pfx", "", ...AS_WINDOWS_DOES), `certificate for ${PUBLIC}`],
    [
      "or one whose password is absent, not empty",
      certificate("absent.pfx", pfxWithoutPassword()),
      `certificate for ${PUBLIC}`,
    ],
    ["or one with RC2", pfx("rc2.pfx", "open", ...AS_OLD_OPENSSL_DOES), `certificate for ${PUBLIC}`],
    ["its password may be in any script", pfx("utf8.pfx", "öffne 開"), `certificate for ${PUBLIC}`],
    ["also with 3DES", pfx("bmp.pfx", "öffne 開", ...AS_WINDOWS_DOES), `certificate for ${PUBLIC}`],
    ["it may hold a chain", pfx("chain.pfx", "open", "-certfile", otherCertificate()), `certificate for ${PUBLIC}`],
    [
      "the webhook's variables are enough",
      { ...webhook, ...AZURE_ONLY, ARM_CLIENT_SECRET: "" },
      `workload identity for ${PUBLIC}`,
    ],
    [
      "they beat a managed identity",
      { ...webhook, ARM_USE_MANAGED_IDENTITY_EXTENSION: "true" },
      `workload identity for ${PUBLIC}`,
    ],
    [
      "AZURE_CLIENT_SECRET is enough",
      { ...AZURE_ONLY, ARM_CLIENT_SECRET: "", AZURE_CLIENT_SECRET: CLIENT_SECRET },
      `secret for ${PUBLIC}`,
    ],
    [
      "it beats the other secret",
      { ARM_CLIENT_SECRET: "old", AZURE_CLIENT_SECRET: CLIENT_SECRET },
      `secret for ${PUBLIC}`,
    ],
    ["a workload identity beats a secret", workload, `workload identity for ${PUBLIC}`],
    ["China has its own audience", { ARM_CLOUD: "AzureChinaCloud" }, "secret for https://management.chinacloudapi.cn"],
    [
      "so has the US government",
      { ARM_CLOUD: "AZUREUSGOVERNMENTCLOUD" },
      "secret for https://management.usgovcloudapi.net",
    ],
  ]) {
    test(behaviour, async (t) => {
      const { azure, start } = await setUp(t, { a: {} });
      useMetadataOf(azure);
      assert.ok((await (await start(env)).one()).template);
      assert.deepEqual([...azure.callers], [caller]);
      if (env.ARM_CLOUD) assert.deepEqual([...azure.apiVersions], ["2024-07-01", "2021-07-01"]);
    });
  }

  test("a managed identity needs only the resource group", async (t) => {
    const { azure, start } = await setUp(t, { a: {} });
    useMetadataOf(azure);
    const env = { ...BLANK, ARM_RESOURCE_GROUP: RESOURCE_GROUP, ARM_USE_MANAGED_IDENTITY_EXTENSION: "true" };
    for (const id of ["", CLIENT_ID, "/subscriptions/s/identity"])
      await (await start({ ...env, ARM_USER_ASSIGNED_IDENTITY_ID: id })).all();
    const identities = ["of the machine", CLIENT_ID, "/subscriptions/s/identity"];
    assert.deepEqual(
      [...azure.callers],
      identities.map((identity) => `managed identity ${identity} for ${PUBLIC}`),
    );
  });

  test("azure.json reads the same however it was saved, and the environment beats it", async (t) => {
    const { start } = await setUp(t, { a: { size: 1 } });
    const config = {
      SubscriptionID: SUBSCRIPTION,
      resourcegroup: "overruled",
      tenantId: TENANT,
      AADClientID: CLIENT_ID,
    };
    const more = { aadClientSecret: ` ${CLIENT_SECRET}`, vmType: "VMSS", vmssCacheTTL: 0, routeTableName: { any: [] } };
    const text = `\ufeff${JSON.stringify({ ...config, ...more }, null, "\t").replaceAll("\n", "\r\n")}`;
    for (const encoding of ["utf8", "utf16le"]) {
      const cloudConfig = scratchFile("azure.json", Buffer.from(text, encoding));
      assert.equal(
        (await (await start({ ...BLANK, ARM_RESOURCE_GROUP: RESOURCE_GROUP }, { cloudConfig })).one()).target,
        1,
      );
    }
  });

  test("any certificate in SSL_CERT_FILE is trusted, also one that is no root, and no other is", async (t) => {
    const ca = scratchFile("root.pem", key + cert);
    const request = "req -x509 -subj /CN=proxy -addext subjectAltName=IP:127.0.0.1".split(" ");
    const leaf = execFileSync("openssl", [...request, "-key", ca, "-CA", ca], { encoding: "utf8" });
    const { start } = await setUp(t, { a: { size: 1 } }, { key, cert: leaf });
    assert.equal((await (await start({ SSL_CERT_FILE: scratchFile("leaf.pem", leaf) })).one()).target, 1);
    await assert.rejects((await start({ SSL_CERT_FILE: otherCertificate() })).all());
  });

  test("a wrong secret is a denial, and is not quoted", async (t) => {
    const { provider } = await (await setUp(t, { a: {} })).start({ ARM_CLIENT_SECRET: "hunter2" });
    const outcome = await provider.grow("a", { from: 0, to: 1 }, signal);
    assert.equal(verdict(outcome), "denied");
    assert.doesNotMatch(outcome.message, /hunter2/);
  });

  for (const [message, env, flags] of [
    [/^ARM_RESOURCE_GROUP or resourceGroup in --cloud-config: must be set/, { ARM_RESOURCE_GROUP: "" }],
    [/^ARM_VM_TYPE: "aks" is neither vmss/, { ARM_VM_TYPE: "aks" }],
    [/^ARM_CLOUD: "AzureGermanCloud" is not one of/, { ARM_CLOUD: "AzureGermanCloud" }],
    [/cannot be on together with ARM_USE_WORKLOAD/, { ...workload, ARM_USE_MANAGED_IDENTITY_EXTENSION: "true" }],
    [/^AZURE_VMSS_CACHE_TTL: expected a whole number/, { AZURE_VMSS_CACHE_TTL: "1m" }],
    [/cannot be opened as PFX .*check the password/, { ...pfx("wrong.pfx", "open"), ARM_CLIENT_CERT_PASSWORD: "shut" }],
    [/cut.pfx cannot be opened as PFX/, certificate("cut.pfx", Buffer.from([0x30, 0x82, 0x09]))],
    [/must hold a certificate and its key/, certificate("keyless.pem", cert)],
    [/virtual machine pools are not supported/, {}, { nodes: ["0:1:pool/Standard_D2_v3"] }],
    [/cluster has no value/, {}, { nodeGroupAutoDiscovery: ["label:cluster"] }],
    [/it names no tag/, {}, { nodeGroupAutoDiscovery: ["label:min=1"] }],
  ]) {
    test(`bad settings are refused: ${message.source.replace("^", "")}`, async (t) => {
      await assert.rejects((await setUp(t)).start(env, flags), { name: "InputError", message });
    });
  }
});

describe("the next node", () => {
  test("size, zone, architecture and disk need no tag", async (t) => {
    const { template, warnings } = await describeSet(t, {
      sku: "standard_d4ps_V5",
      zones: ["2"],
      tags: { poolName: "arm" },
    });
    assert.deepEqual(
      [template.allocatable, warnings],
      [{ cpu: 4000, memory: 16 * GIB, "ephemeral-storage": 128 * GIB, pods: 110 }, []],
    );
    for (const [key, value] of Object.entries({
      "kubernetes.io/arch": "arm64",
      "beta.kubernetes.io/instance-type": "Standard_D4ps_v5",
      "topology.kubernetes.io/zone": "westeurope-2",
      "topology.disk.csi.azure.com/zone": "westeurope-2",
      "kubernetes.azure.com/agentpool": "arm",
      storagetier: "Premium_LRS",
      poolName: "arm",
    })) {
      assert.equal(template.labels[key], value, key);
    }
  });

  for (const [behaviour, spec, wanted] of [
    [
      "a fraction of a GiB is kept, and a promotion is its plain size",
      { sku: "Standard_D1_v2_Promo" },
      { memory: 3.5 * GIB },
    ],
    ["a constrained size has its available cores", { sku: "Standard_E8-2s_v5" }, { cpu: 2000 }],
    ["a GPU on Linux is NVIDIA's", { sku: "Standard_NC6s_v3" }, { "nvidia.com/gpu": 1 }],
    [
      "a GPU on Windows is a DirectX device",
      { sku: "Standard_NC6s_v3", profile: WINDOWS },
      { "microsoft.com/directx": 1, "nvidia.com/gpu": undefined },
    ],
    [
      "an FPGA is no GPU",
      { sku: "Standard_NP10s" },
      { "xilinx.com/fpga-xilinx_u250_gen3x16_xdma_shell_2_1-0": 1, "nvidia.com/gpu": undefined },
    ],
    [
      "a mix of sizes promises its least",
      {
        sku: "Mix",
        properties: { skuProfile: { vmSizes: [{ name: "Standard_D4s_v5" }, { name: "Standard_E8-2s_v5" }] } },
      },
      { cpu: 2000, memory: 16 * GIB },
    ],
    [
      "in a resource with no other slash, ~2 is one",
      { tags: { [`${TAG}resources_nvidia.com~2gpu`]: "2" } },
      { "nvidia.com/gpu": 2, "nvidia.com_gpu": undefined },
    ],
    [
      "tags size what Azure does not list",
      { sku: "Odd", tags: { [`${TAG}resources_cpu`]: "3", [`${TAG}resources_memory`]: "1Gi" } },
      { cpu: 3000 },
    ],
  ]) {
    test(behaviour, async (t) => {
      const { capacity } = (await describeSet(t, spec)).template;
      for (const [resource, amount] of Object.entries(wanted)) assert.equal(capacity[resource], amount, resource);
    });
  }

  test("template tags are decoded, and a bad one is named and left out", async (t) => {
    const tags = {
      [`${TAG}label_example.com_a~2b`]: "c",
      [`${TAG}taint_dedicated`]: "ml:NoSchedule",
      [`${TAG}taint_odd`]: "ml:Never",
      [`${TAG}resources_example.com_a~2b`]: "2",
      [`${TAG}autoscaling-options_scaledownunneededtime`]: "5M",
    };
    const { template, options, warnings } = await describeSet(t, { tags });
    assert.deepEqual([template.labels["example.com/a_b"], template.capacity["example.com/a_b"]], ["c", 2]);
    assert.deepEqual(
      [template.taints, options],
      [[{ key: "dedicated", value: "ml", effect: "NoSchedule" }], { unneededMs: 300_000 }],
    );
    assert.match(warnings.join(), /^tag \S+taint_odd: "ml:Never" is ignored/);
  });

  test("only AKS taints its spot nodes", async (t) => {
    const profile = { priority: "Spot" };
    const [own, aks] = [
      await describeSet(t, { profile }),
      await describeSet(t, { profile, tags: { "aks-managed-poolName": "p" } }),
    ];
    assert.deepEqual(
      [own.spot, own.template.taints, aks.template.taints[0].key],
      [true, [], "kubernetes.azure.com/scalesetpriority"],
    );
  });

  test("without the right to list sizes, a common one is judged by its name", async (t) => {
    const { azure, start } = await setUp(t, { a: {}, b: { sku: "Standard_X8s" } });
    azure.faults.inject(/skus/, { kind: "deny" });
    const { all } = await start();
    await all();
    const [common, rare] = await all();
    assert.deepEqual(
      [common.template.capacity.memory, rare.template, azure.faults.count(/skus/)],
      [16 * GIB, undefined, 1],
    );
    assert.match(rare.warnings.join(), /skus\/read.*resources_cpu/);
  });

  test("the name of a size tells its cores, memory, GPUs and architecture", () => {
    const expected = {
      DS3_v2: "4 14 0 amd64",
      D12_v2_Promo: "4 28 0 amd64",
      D8lds_v5: "8 16 0 amd64",
      D2pds_v5: "2 8 0 arm64",
      D64s_v5: "64 256 0 amd64",
      "E16-4s_v3": "4 128 0 amd64",
      E96s_v5: "96 672 0 amd64",
      F8s_v2: "8 16 0 amd64",
      B2s: "2 4 0 amd64",
      B4ms: "4 16 0 amd64",
      NC4as_T4_v3: "4 28 1 amd64",
      NC48ads_A100_v4: "48 440 2 amd64",
      D7_v2: undefined,
      FX4mds: "4 84 0 amd64",
      "FX96-24ms_v2": "24 1832 0 amd64",
      E192is_v6: "192 1832 0 amd64",
      NV36adms_A10_v5: "36 880 1 amd64",
      NC8ads_A10_v4: "8 100 1 amd64",
      NC32ads_A10_v4: "32 400 2 amd64",
      ND40rs_v2: "40 672 8 amd64",
      ND96isr_MI300X_v5: "96 1850 8 amd64",
      NP20s: "20 336 2 amd64",
      EC32as_v5: "32 192 0 amd64",
      DC4ds_v3: "4 32 0 amd64",
      "GS5-8": "8 448 0 amd64",
      "HB120-16rs_v3": "16 456 0 amd64",
      M8ms: "8 218 0 amd64",
      M176ds_4_v3: "176 3892 0 amd64",
      M7s: undefined,
    };
    for (const [name, facts] of Object.entries(expected)) {
      const size = sizeFromName(`Standard_${name}`);
      assert.equal(size && `${size.cpus} ${size.memoryGib} ${size.gpus} ${size.arch}`, facts, name);
    }
  });

  test("the price follows the operating system and the priority", async (t) => {
    const spot = { priority: "Spot" };
    const sets = {
      a: {},
      b: { profile: spot },
      c: { profile: WINDOWS },
      d: { profile: { ...spot, ...WINDOWS } },
      e: { sku: "Standard_D2_v3" },
    };
    const { azure, start } = await setUp(t, sets);
    azure.pageSize = 4;
    const { all } = await start();
    await eventually(async () =>
      assert.deepEqual(
        (await all()).map(({ pricePerHour }) => pricePerHour),
        [0.2, 0.04, 0.4, 0.08, undefined],
      ),
    );
  });
});

describe("writes", () => {
  test("a size that cannot be read after a restart is not written, and not asked for, until Retry-After", async (t) => {
    const { azure, clock, start } = await setUp(t, { a: { size: 120 } });
    azure.faults.inject("reads", { kind: "throttle", retryAfterSeconds: 60 }, 1);
    const { all, one, grow } = await start();
    await assert.rejects(all(), /throttling/);
    clock.advance(59_000);
    assert.deepEqual([await grow(0, 6), azure.faults.count()], ["throttled", 1]);
    clock.advance(1000);
    assert.deepEqual([(await one()).target, await grow(120, 126), azure.target("a")], [120, "accepted", 126]);
  });

  test("a change between the reading and the write is caught by the ETag", async (t) => {
    const { azure, start } = await setUp(t, { a: { size: 2 } });
    azure.beforeWrite = () => azure.resize("a", 9);
    assert.deepEqual([await (await start()).grow(2, 3), azure.target("a")], ["stale", 9]);
  });

  test("with ETags off, as in the chart, an increase whose reply was lost is still not undone", async (t) => {
    const { azure, start } = await setUp(t, { a: { size: 2 } });
    const { grow } = await start({ AZURE_ENABLE_VMSS_ETAG: "false" });
    azure.freezeReads();
    azure.faults.inject("writes", { kind: "lose-reply" });
    assert.deepEqual([await grow(2, 5), await grow(2, 3), azure.target("a")], ["unknown", "stale", 5]);
  });

  test("a capacity that lags behind the machines is no base for a write", async (t) => {
    const { azure, start } = await setUp(t, { a: { size: 5 } });
    azure.group("a").capacity = 2;
    assert.deepEqual([await (await start()).grow(2, 3), azure.machines("a").length], ["stale", 5]);
  });

  for (const [code, message, why] of [
    ["OperationNotAllowed", "It would exceed the approved cores quota.", "quota"],
    ["SkuNotAvailable", "Not available in this location.", "capacity"],
  ]) {
    test(`${code} at the write is a refusal for ${why}`, async (t) => {
      const { azure, start } = await setUp(t, { a: {} });
      azure.group("a").launchError = { code, message, at: "write" };
      const { grow, one } = await start();
      assert.deepEqual([await grow(0, 1), (await one()).target], [why, 0]);
    });
  }

  test("a part fill is reported at the next scan, and trimmed only once the launch has ended", async (t) => {
    const { azure, start } = await setUp(t, { a: { size: 1 } });
    azure.group("a").launchError = { ...STOCK_OUT, after: 1 };
    const { grow, trim, one } = await start();
    assert.deepEqual([await grow(1, 4), await trim(4, 1)], ["accepted", "stale"]);
    azure.settle();
    assert.equal((await one()).shortfallFailure.code, STOCK_OUT.code);
    assert.deepEqual([await trim(4, 1), await trim(4, 2), azure.machines("a").length], ["stale", "accepted", 2]);
    assert.equal((await one()).shortfallFailure.code, STOCK_OUT.code);
  });

  test("a capacity that falls back before its operation ends is shown only with the cause", async (t) => {
    const { azure, clock, start } = await setUp(t, { a: {} });
    const { grow, one } = await start();
    azure.group("a").launchError = SPOT_STOCK_OUT;
    await grow(0, 1);
    await one();
    clock.advance(20_000);
    azure.group("a").capacity = 0;
    assert.equal((await one()).target, 1);
    azure.group("a").capacity = 1;
    azure.settle();
    for (let scan = 0; scan < 3; scan++, clock.advance(60_000)) {
      const { target, shortfallFailure } = await one();
      assert.deepEqual([target, shortfallFailure?.code], [0, SPOT_STOCK_OUT.code]);
    }
  });

  test("a stock-out is not blamed on another's increase, nor kept for machines that are listed", async (t) => {
    const { azure, clock, start } = await setUp(t, { a: {} });
    const { grow, one } = await start();
    azure.group("a").launchError = SPOT_STOCK_OUT;
    await grow(0, 2);
    azure.settle();
    assert.ok((await one()).shortfallFailure);
    azure.resize("a", 1);
    clock.advance(60_000);
    assert.equal((await one()).shortfallFailure, undefined);
    azure.group("a").launchError = { ...STOCK_OUT, at: "machine" };
    await grow(1, 2);
    azure.settle();
    assert.equal((await one()).shortfallFailure, undefined);
  });

  test("an increase that the next one preempts is no failure", async (t) => {
    const { grow, one } = await (await setUp(t, { a: {} })).start();
    assert.deepEqual([await grow(0, 1), await grow(1, 2)], ["accepted", "accepted"]);
    assert.equal((await one()).shortfallFailure, undefined);
  });

  test("an increase that failed unseen is not blamed on the next", async (t) => {
    const { azure, start } = await setUp(t, { a: {} });
    const { grow, one } = await start();
    azure.group("a").launchError = STOCK_OUT;
    await grow(0, 1);
    azure.settle();
    azure.group("a").launchError = undefined;
    assert.deepEqual([await grow(1, 2), (await one()).shortfallFailure], ["accepted", undefined]);
  });

  test("a capacity that still counts a dying machine is corrected, and never written back", async (t) => {
    const { azure, clock, start } = await setUp(t, { a: { size: 3 } });
    azure.lateCapacity = true;
    const { remove, grow, one } = await start();
    assert.equal(await remove(azure.machines("a").slice(0, 1)), "accepted");
    for (let scan = 0; scan < 4; scan++) {
      clock.advance(50_000);
      assert.deepEqual([(await one()).target, await grow(2, 4)], [2, "stale"]);
    }
    azure.settle();
    assert.equal(await grow(2, 4), "accepted");
  });

  test("a forced deletion that is not allowed is sent again without force, in batches", async (t) => {
    const { azure, start } = await setUp(t, { a: { size: 151 } });
    azure.refusesForce = true;
    const { remove } = await start({ AZURE_ENABLE_FORCE_DELETE: "true" });
    assert.deepEqual(
      [await remove(azure.machines("a").slice(1)), azure.target("a"), azure.faults.count("writes")],
      ["accepted", 1, 4],
    );
  });

  test("a failed machine is given up only on good evidence, and never once it is a node", async (t) => {
    const { azure, nodes, start } = await setUp(t, { a: { size: 6 } });
    const states = (...codes) => ({ statuses: codes.map((code) => ({ code })) });
    const script = {
      ...states("PowerState/running"),
      extensions: [{ name: "vmssCSE", statuses: [{ level: "Error", message: "exit 50" }] }],
    };
    const soldOut = states("ProvisioningState/failed/AllocationFailed");
    const views = [soldOut, soldOut, undefined, states("PowerState/running"), states("PowerState/stopped"), script];
    nodes.set("joined", { providerId: azure.nodes()[0].providerID });
    azure.group("a").vms.forEach((vm, index) => Object.assign(vm, { state: "Failed", instanceView: views[index] }));
    const codes = async (env) =>
      (await (await start(env)).one()).instances.map(({ failure }) => failure?.code ?? "-").join(" ");
    assert.equal(await codes({}), "- AllocationFailed - - - -");
    const eager = {
      AZURE_ENABLE_FAST_DELETE_ON_FAILED_PROVISIONING: "true",
      AZURE_ENABLE_DETAILED_CSE_MESSAGE: "true",
    };
    assert.equal(await codes(eager), "- AllocationFailed - - provisioning-state-failed VMExtensionProvisioningFailed");
  });
});
