import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { GIB, MIB } from "../../src/model/quantity.ts";
import { createProvider } from "../../src/providers/gce/index.ts";
import { FakeGce, STOCK_OUT } from "../fakes/gce.ts";
import { PROJECT, ZONE } from "../fakes/google-auth.ts";
import { loopbackCertificate } from "../support/fake-server.ts";
import { ManualClock, providerContext, recordingLog, scratchFile } from "../support/provider-context.ts";
import { idleCallsPerMinute, providerContract, REVISIONS, verdict } from "../support/provider-contract.ts";
import { eventually, until } from "../support/wait.ts";

const { signal } = new AbortController();
const DISCOVER_ALL = "mig:namePrefix=pool-,max=5000";

/** A fake with these groups, and the means to run providers over it. Groups whose names start `pool-` are ours. */
async function setUp(t, groups = {}) {
  const gce = await FakeGce.start();
  t.after(() => {
    gce.server.close();
    assert.deepEqual(gce.server.surprises, []);
  });
  for (const [name, spec] of Object.entries(groups)) gce.addGroup(name, spec);
  const [clock, log, nodes] = [new ManualClock(), recordingLog(), new Map()];
  async function start(flags = {}, env = {}) {
    flags = { nodeGroupAutoDiscovery: [DISCOVER_ALL], ...flags };
    const provider = await createProvider(
      providerContext({ flags, env: { ...gce.env, ...env }, clock, log, nodes: () => nodes }),
    );
    t.after(() => provider.close());
    const all = () => provider.observe(signal);
    return { provider, all, one: async (name = "pool-a") => (await all()).find(({ id }) => id.endsWith(`/${name}`)) };
  }
  return { gce, clock, log, nodes, start, id: gce.idOf("pool-a") };
}

async function describeGroup(t, spec) {
  const { start } = await setUp(t, { "pool-a": spec });
  return (await start()).one();
}

const variables = (text) => `KUBELET_KEY: c2VjcmV0\nAUTOSCALER_ENV_VARS: ${text}\n`;

const flexible = (...selections) => ({
  instanceFlexibilityPolicy: { instanceSelections: Object.fromEntries(selections.entries()) },
});

providerContract(
  "gce",
  async (groups, clock) => {
    const gce = await FakeGce.start();
    gce.pageSize = 3;
    for (const { name, size } of groups) gce.addGroup(name, { size });
    const nodes = groups.map(({ name, min, max }) => `${min}:${max}:${gce.idOf(name)}`);
    const env = { ...gce.env, CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDBILLING: "" };
    return {
      provider: await createProvider(providerContext({ flags: { nodes }, env, clock })),
      faults: gce.faults,
      idOf: gce.idOf,
      target: gce.target,
      machines: gce.machines,
      settle: () => gce.settle(),
      resize: (name, target) => gce.resize(name, target),
      stockOut: (name) => void (gce.group(name).launchError = STOCK_OUT),
      breakGroup: (name) => void (gce.group(name).unreadable = true),
      freezeReads: () => gce.freezeReads(),
      mixTypes(name) {
        const types = ["n2-standard-16", "n2-standard-4", "e2-standard-8"];
        gce.group(name).extra = flexible({ machineTypes: types.slice(0, 1) }, { machineTypes: types.slice(1) });
        return types;
      },
      fallBack: () => void (gce.lateError = STOCK_OUT),
      changeTemplate: (name) => gce.changeTemplate(name),
      startRoll: (name) => gce.changeTemplate(name, "PROACTIVE"),
      close: () => gce.server.close(),
    };
  },
  {},
  ["passingError", "mixedTypes", "fallBack", ...REVISIONS],
);

describe("outdated and interrupted machines", () => {
  for (const [behaviour, targetSize, outdated] of [
    ["during a canary, machines of both templates are current", { fixed: 1 }, [false, false]],
    ["a canary that takes all outdates the others", { percent: 100 }, [true, false]],
    ["a canary that takes none is outdated itself", { percent: 0 }, [false, true]],
  ]) {
    test(behaviour, async (t) => {
      const { gce, start } = await setUp(t, { "pool-a": { size: 2 }, other: {} });
      const [mig, { instanceTemplate }] = gce.migs;
      mig.members[1].template = instanceTemplate.replace("www.", "compute.");
      mig.extra = { versions: [{ instanceTemplate: mig.instanceTemplate }, { instanceTemplate, targetSize }] };
      const { instances } = await (await start()).one();
      assert.deepEqual(
        instances.map((each) => each.outdated),
        outdated,
      );
    });
  }

  test("a PROACTIVE group with nothing to update is not rolling", async (t) => {
    const { gce, start } = await setUp(t, { "pool-a": { size: 1 } });
    gce.group("pool-a").extra = { updatePolicy: { type: "PROACTIVE" } };
    assert.equal((await (await start()).one()).rollingItself, undefined);
  });

  test("a spot machine that stops is reclaimed, but not one that is being deleted", async (t) => {
    const properties = { scheduling: { provisioningModel: "SPOT" } };
    const { gce, start } = await setUp(t, { "pool-a": { size: 3, properties } });
    const [preempted, removed] = gce.group("pool-a").members;
    Object.assign(preempted, { instanceStatus: "STOPPING" });
    Object.assign(removed, { instanceStatus: "STOPPING", currentAction: "DELETING" });
    const { instances } = await (await start()).one();
    assert.deepEqual(
      instances.map(({ interruption }) => interruption?.reclaimed),
      [true, undefined, undefined],
    );
  });

  test("a limited run is an interruption for its last ten minutes", async (t) => {
    const { gce, clock, start } = await setUp(t, { "pool-a": { size: 1 } });
    gce.group("pool-a").members[0].scheduling = { terminationTimestamp: new Date(clock.now() + 660_000).toISOString() };
    const { one } = await start();
    assert.equal((await one()).instances[0].interruption, undefined);
    clock.advance(60_000);
    assert.deepEqual((await one()).instances[0].interruption, { cause: "the end of its run time", reclaimed: false });
  });
});

describe("finding groups", () => {
  const GROUPS = {
    "pool-a": {},
    "pool-": {},
    other: {},
    "pool-b": { zone: "europe-west4-b" },
    "pool-c": { zone: "us-east1-b" },
  };
  const summary = (groups) =>
    groups.map(({ id, min, max, error }) => `${id.split("/").at(-1)} ${error ?? `${min}..${max}`}`).sort();

  test("discovery keeps to the machine's zone, or with --regional to its region", async (t) => {
    const { start } = await setUp(t, GROUPS);
    assert.deepEqual(summary(await (await start()).all()), ["pool-a 0..5000"]);
    assert.deepEqual(summary(await (await start({ regional: true })).all()), ["pool-a 0..5000", "pool-b 0..5000"]);
  });

  test("--nodes beats discovery, takes any host, and a missing group or project fails alone", async (t) => {
    const { gce, start, id } = await setUp(t, GROUPS);
    const nodes = [
      `1:3:${id.replace("www.", "content.")}`,
      `0:1:${gce.idOf("gone")}`,
      `0:1:${gce.idOf("far").replace(PROJECT, "shut")}`,
    ];
    const groups = await (await start({ nodes })).all();
    assert.equal(groups[0].id, id);
    assert.deepEqual(summary(groups), [
      "far No access to project shut",
      `gone project acme has no group gone in ${ZONE}`,
      "pool-a 1..3",
    ]);
  });

  test("without the right to list, named groups are read one by one, and the loss is logged once", async (t) => {
    const { gce, log, start, id } = await setUp(t, GROUPS);
    const { all, provider } = await start({ nodes: [`0:3:${gce.idOf("other")}`, `0:1:${gce.idOf("gone")}`] });
    await all();
    gce.faults.inject(/aggregatedList/, { kind: "deny" });
    await all();
    assert.match(summary(await all()).join("\n"), /^gone .*not found\nother 0\.\.3\npool-a Required .*$/);
    assert.equal(verdict(await provider.grow(gce.idOf("other"), { from: 0, to: 1 }, signal)), "accepted");
    assert.match(log.lines.join("\n"), /^warn: .*instanceGroupManagers\.list.*$/);
    await assert.rejects((await start()).all(), /Required/, `${id} is only discovered`);
  });

  test("a discovered group in an unreachable zone is in error, not gone", async (t) => {
    const { gce, start } = await setUp(t, GROUPS);
    const { all } = await start({ regional: true });
    await all();
    gce.unreachableZones.add("europe-west4-b");
    await all();
    assert.deepEqual(summary(await all()), ["pool-a 0..5000", "pool-b zone europe-west4-b is unreachable"]);
  });

  test("a config reads the same however it was saved", async (t) => {
    const { start } = await setUp(t, GROUPS);
    const text =
      '\ufeff[Global]\r\n project-id = acme \r\nlocal-zone = "us-east1-b"\r\nnode-tags = a\r\nnode-tags = b\r\ntoken-url = nil\r\n';
    for (const encoding of ["utf8", "utf16le"]) {
      const { all } = await start({ cloudConfig: scratchFile("gce.conf", Buffer.from(text, encoding)) });
      assert.deepEqual(summary(await all()), ["pool-c 0..5000"]);
    }
  });

  for (const [flags, message] of [
    [{ nodes: ["0:3:pool-a"] }, /--nodes=0:3:pool-a: expected the URL of a zonal group/],
    [{ nodeGroupAutoDiscovery: ["mig:namePrefix=a"] }, /max must be a whole number of 1 or more/],
    [{ nodeGroupAutoDiscovery: ["mig:namePrefix=a,max=2,size=1"] }, /"size" is not one of/],
    [{ nodeGroupAutoDiscovery: ["mig:namePrefix=a[,max=2"] }, /namePrefix is not a valid pattern/],
    [{ nodeGroupAutoDiscovery: ["mig:namePrefix=a,min=3,max=2"] }, /min 3 is above max 2/],
  ]) {
    test(`${Object.values(flags)[0][0]} is refused with its cause`, async (t) => {
      await assert.rejects((await setUp(t)).start(flags), { name: "InputError", message });
    });
  }

  test("idle, 100 groups of 10 machines cost at most 10 calls a minute", async (t) => {
    const { gce, clock, start } = await setUp(t);
    for (let index = 0; index < 100; index++) gce.addGroup(`pool-${index}`, { size: 10 });
    const calls = await idleCallsPerMinute((await start()).provider, gce.faults, clock);
    t.diagnostic(`${calls} calls a minute`);
    assert.ok(calls <= 10, `${calls}`);
  });

  test("a machine that was replaced between scans shows when its node joins", async (t) => {
    const { gce, nodes, start } = await setUp(t, { "pool-a": { size: 1 } });
    const { one } = await start();
    await one();
    gce.group("pool-a").members = [{ name: "pool-a-next", currentAction: "NONE" }];
    const providerId = `gce://${PROJECT}/${ZONE}/pool-a-next`;
    nodes.set("pool-a-next", { providerId });
    assert.equal((await one()).instances[0].providerId, providerId);
  });

  test("suspended machines count, and stopped ones do not", async (t) => {
    const { gce, start } = await setUp(t, { "pool-a": { size: 3 } });
    const [suspended, stopped] = gce.group("pool-a").members;
    [suspended.targetStatus, stopped.targetStatus] = ["SUSPENDED", "STOPPED"];
    const { target, instances } = await (await start()).one();
    assert.deepEqual([target, instances.length, instances[0].id], [2, 2, suspended.name]);
  });
});

describe("signing in", () => {
  const keyOf = (url) => ({
    type: "service_account",
    client_email: "a@acme.test",
    private_key: loopbackCertificate().key,
    token_uri: `${url}/token`,
  });
  const federationOf = (url) => ({
    type: "external_account",
    audience: "//iam.test/pool",
    subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
    token_url: `${url}/sts`,
    credential_source: { file: scratchFile("projected", "projected") },
  });
  const credentials = (key) => ({
    GOOGLE_APPLICATION_CREDENTIALS: scratchFile("key.json", `\ufeff${JSON.stringify(key)}\r\n`),
  });
  const exchangeOf = (url) => ({
    cloudConfig: scratchFile(
      "gce.conf",
      `[global]\ntoken-url = ${url}/exchange\ntoken-body = "{\\"clusterId\\":\\"prod\\"}"\n`,
    ),
  });

  for (const [caller, behaviour, settings] of [
    ["machine", "the metadata server is the default", () => []],
    ["key", "a service account's key file beats the metadata server", (url) => [{}, credentials(keyOf(url))]],
    ["federation", "the key file may be that of a federated identity", (url) => [{}, credentials(federationOf(url))]],
    ["exchange", "token-url beats a key file", (url) => [exchangeOf(url), credentials(keyOf(url))]],
  ]) {
    test(behaviour, async (t) => {
      const { gce, start } = await setUp(t, { "pool-a": {} });
      assert.ok((await (await start(...settings(gce.server.url))).one()).template);
      assert.deepEqual([...gce.callers], [caller]);
    });
  }

  test("a broken key file is refused without being quoted", async (t) => {
    const env = { GOOGLE_APPLICATION_CREDENTIALS: scratchFile("key.json", '{"private_key": hunter2}') };
    await assert.rejects((await setUp(t)).start({}, env), {
      name: "InputError",
      message: /key\.json: not valid JSON$/,
    });
  });
});

describe("the next node", () => {
  test("size, zone, architecture and disk need no declaration", async (t) => {
    const { template, warnings } = await describeGroup(t, { machineType: "t2a-standard-4" });
    assert.deepEqual(template.labels, {
      "kubernetes.io/os": "linux",
      "kubernetes.io/arch": "arm64",
      "node.kubernetes.io/instance-type": "t2a-standard-4",
      "topology.kubernetes.io/region": "europe-west4",
      "topology.kubernetes.io/zone": ZONE,
      "topology.gke.io/zone": ZONE,
    });
    const { cpu, memory, pods, "ephemeral-storage": storage } = template.allocatable;
    assert.deepEqual(
      [cpu, Math.round(memory / MIB), pods, Math.round(storage / GIB), warnings],
      [4000, 16020, 110, 94, []],
    );
  });

  for (const [machineType, cpu, memory] of [
    ["n2-custom-2-2816", 2000, 2816],
    ["custom-6-23040-ext", 6000, 23040],
    ["e2-custom-medium-6144", 2000, 6144],
  ]) {
    test(`${machineType} is sized by its name`, async (t) => {
      const { template } = await describeGroup(t, { machineType, kubeEnv: variables("os=windows") });
      assert.deepEqual([template.capacity.cpu, template.capacity.memory], [cpu, memory * MIB]);
    });
  }

  test("kube-env gives labels, taints, reservations, resources and options", async (t) => {
    const kubeEnv = variables(
      "node_labels=team=ml,kubernetes.io/os=plan9,clusterautoscaler-nodetemplate-resources.b=7; node_taints='gpu=yes:NoSchedule';" +
        "kube_reserved=cpu=80m,memory=1Gi;evictionHard=memory.available=200Mi,nodefs.available=50%;" +
        "extended_resources=example.com/a=2,b=1,c=1G;autoscaling_options=scaledownunneededtime=1m;node_labels=late=1;",
    );
    const { template, options, warnings } = await describeGroup(t, { kubeEnv, templateScope: "regions/europe-west4" });
    const { capacity, allocatable, labels, taints } = template;
    assert.deepEqual([labels.team, labels["kubernetes.io/os"], labels.late], ["ml", "linux", undefined]);
    assert.deepEqual(taints, [{ key: "gpu", value: "yes", effect: "NoSchedule" }]);
    assert.deepEqual([allocatable.cpu, capacity.memory - allocatable.memory], [3920, GIB + 200 * MIB]);
    assert.equal(allocatable["ephemeral-storage"], Math.floor(capacity["ephemeral-storage"] / 2));
    assert.deepEqual([allocatable["example.com/a"], allocatable.b, capacity.c], [2, 7, 1e9]);
    assert.deepEqual([options, warnings], [{ unneededMs: 60_000 }, []]);
  });

  test("the older keys of kube-env stand in for the variables", async (t) => {
    const kubeEnv =
      "NODE_LABELS: a=b\r\nNODE_TAINTS: c=d:NoExecute\r\nKUBELET_TEST_ARGS: --v=2 --kube-reserved=cpu=1 --x\r\n";
    const { template } = await describeGroup(t, { kubeEnv });
    assert.deepEqual([template.labels.a, template.taints[0].key, template.allocatable.cpu], ["b", "c", 3000]);
  });

  for (const item of ["foo", "foo=bar", "foo=-1", "=1"]) {
    test(`the extended resource "${item}" is reported and ignored, and the template still builds`, async (t) => {
      const { template, warnings } = await describeGroup(t, {
        kubeEnv: variables(`extended_resources=${item},good=1`),
      });
      assert.deepEqual(
        [template.allocatable.cpu, template.allocatable.good, template.allocatable.foo],
        [4000, 1, undefined],
      );
      assert.match(warnings.join(), /^AUTOSCALER_ENV_VARS extended_resources.* is ignored; expected/);
    });
  }

  test("a quoted value of kube-env may go on in a line that is not indented", async (t) => {
    for (const value of ["'it''s\nA: long'", '"a \\"long\\"\r\none"']) {
      const kubeEnv = `NOTE: ${value}\n${variables("'node_taints=a=b:NoSchedule;\nnode_labels=c=d'")}`;
      const { template, warnings } = await describeGroup(t, { kubeEnv });
      assert.deepEqual([template.taints[0]?.key, template.labels.c, warnings], ["a", "d", []]);
    }
  });

  test("an empty kube_reserved still takes off the eviction margins", async (t) => {
    const { capacity, allocatable } = (await describeGroup(t, { kubeEnv: variables("kube_reserved=") })).template;
    assert.deepEqual([capacity.memory - allocatable.memory, allocatable.cpu], [100 * MIB, 4000]);
  });

  test("a canary's template counts only when it takes all machines", async (t) => {
    const { gce, start } = await setUp(t, { "pool-a": {}, canary: { machineType: "n2-standard-16" } });
    const { one } = await start();
    const [main, canary] = gce.migs.map(({ instanceTemplate }) => ({ instanceTemplate }));
    for (const [targetSize, cpu] of [
      [{ percent: 0 }, 4000],
      [{ fixed: 0 }, 4000],
      [{ fixed: 1 }, 4000],
      [{ percent: 100 }, 16_000],
    ]) {
      gce.group("pool-a").extra = {
        versions: [
          { ...canary, targetSize },
          { ...main, targetSize: { calculated: 0 } },
        ],
      };
      assert.equal((await one()).template.capacity.cpu, cpu, JSON.stringify(targetSize));
    }
  });

  test("a mix of types is named for the best rank, and sized by the least", async (t) => {
    const { gce, start } = await setUp(t, { "pool-a": {} });
    const { one } = await start();
    for (const [large, small, type] of [
      [2, 1, "n2-standard-4"],
      [1, 1, "n2-standard-4"],
      [1, 2, "n2-standard-16"],
    ]) {
      gce.group("pool-a").extra = flexible(
        { machineTypes: ["n2-standard-16"], rank: large },
        { machineTypes: ["n2-standard-4"], rank: small },
      );
      const { labels, capacity } = (await one()).template;
      assert.deepEqual([labels["node.kubernetes.io/instance-type"], capacity.cpu], [type, 4000]);
    }
  });

  test("a kube-env that is no YAML is reported without being quoted", async (t) => {
    const { template, warnings } = await describeGroup(t, { kubeEnv: 'A: b\nKUBELET_KEY: "hunter2\n' });
    assert.equal(template.capacity.cpu, 4000);
    assert.match(warnings.join(), /^kube-env, line \d: not a YAML mapping, so it is ignored$/);
  });

  test("local SSDs replace the boot disk only when the template has them", async (t) => {
    const kubeEnv = variables("ephemeral_storage_local_ssd_count=2;BLOCK_EPH_STORAGE_BOOT_DISK=true");
    const scratch = { type: "SCRATCH", initializeParams: { diskType: "local-ssd" } };
    const whole = await describeGroup(t, { kubeEnv, properties: { disks: [scratch, scratch] } });
    assert.equal(whole.template.capacity["ephemeral-storage"], 737 * GIB);
    const lacking = await describeGroup(t, { kubeEnv });
    assert.equal(lacking.template.capacity["ephemeral-storage"], undefined);
    assert.match(lacking.warnings.join(), /the template has 0 local SSDs/);
  });

  test("GPUs come from the template or the machine type, and are never counted twice", async (t) => {
    const properties = { guestAccelerators: [{ acceleratorType: "nvidia-l4", acceleratorCount: 2 }] };
    for (const spec of [
      { properties },
      { machineType: "g2-standard-24" },
      { machineType: "g2-standard-24", properties },
    ]) {
      assert.equal((await describeGroup(t, spec)).template.allocatable["nvidia.com/gpu"], 2);
    }
    const { template } = await describeGroup(t, {
      properties,
      kubeEnv: variables("node_labels=cloud.google.com/gke-gpu-dra-driver=true"),
    });
    assert.deepEqual([template.capacity["nvidia.com/gpu"], template.devices[0].count], [undefined, 2]);
  });

  test("a new template shows at the next scan", async (t) => {
    const { gce, start } = await setUp(t, { "pool-a": {}, other: { machineType: "n2-standard-16" } });
    const { one } = await start();
    await one();
    gce.group("pool-a").instanceTemplate = gce.group("other").instanceTemplate;
    assert.equal((await one()).template.capacity.cpu, 16_000);
  });

  test("without the right to read templates a group still scales, and the call is not repeated", async (t) => {
    const { gce, start, id } = await setUp(t, { "pool-a": { size: 1 } });
    gce.faults.inject(/instanceTemplates/, { kind: "deny" });
    const { provider, one } = await start();
    assert.match((await one()).warnings.join(), /compute\.instanceTemplates\.get/);
    assert.equal(verdict(await provider.grow(id, { from: 1, to: 2 }, signal)), "accepted");
    assert.deepEqual([(await one()).target, gce.faults.count(/instanceTemplates/)], [2, 1]);
  });
});

describe("prices", () => {
  test("a price adds cores, memory, GPUs and disk at the region's regular, spot or custom rates", async (t) => {
    const { gce, start } = await setUp(t, {
      "pool-regular": {},
      "pool-spot": { properties: { scheduling: { provisioningModel: "SPOT" } } },
      "pool-custom": { machineType: "n2-custom-2-2048" },
      "pool-gpu": {
        machineType: "n1-standard-4",
        properties: { guestAccelerators: [{ acceleratorType: "nvidia-tesla-t4", acceleratorCount: 2 }] },
      },
      "pool-unlisted": { machineType: "t2a-standard-4" },
    });
    gce.pageSize = 4;
    const { all } = await start();
    await eventually(async () => {
      const prices = (await all()).map(({ pricePerHour }) => pricePerHour?.toFixed(3));
      assert.deepEqual(prices, ["0.194", "0.066", "0.106", "2.740", undefined]);
    });
  });

  test("shared cores, memory-optimized types and the largest GPUs have their prices", async (t) => {
    const wanted = {
      "f1-micro": "0.0076",
      "e2-small": "0.0168",
      "e2-medium": "0.0335",
      "e2-custom-medium-6144": "0.0393",
      "m1-ultramem-40": "6.2931",
      "m2-ultramem-208": "42.3248",
      "g4-standard-48": "4.5800",
      "a3-highgpu-8g": "87.8224",
      "a3-megagpu-8g": "92.6208",
      "a3-megagpu-8g-spot": "27.9520",
      "a3-ultragpu-8g": "84.8640",
      "a4-highgpu-8g": "128.8800",
    };
    const { gce, start } = await setUp(t);
    const zone = "us-central1-a";
    const nodes = Object.keys(wanted).map((name) => {
      const properties = { scheduling: { preemptible: name.endsWith("-spot") } };
      gce.addGroup(name, { machineType: name.replace("-spot", ""), zone, properties });
      return `0:1:${gce.idOf(name, zone)}`;
    });
    const { all } = await start({ nodes });
    await until("the prices", async () => (await all()).some(({ pricePerHour }) => pricePerHour));
    const prices = (await all()).map(({ id, pricePerHour }) => [id.split("/").at(-1), pricePerHour?.toFixed(4)]);
    assert.deepEqual(Object.fromEntries(prices), wanted);
  });

  test("a forbidden catalog costs one warning and one call", async (t) => {
    const { gce, log, start } = await setUp(t, { "pool-a": {} });
    gce.faults.inject(/skus/, { kind: "deny" });
    const { one } = await start();
    await one();
    await until("the warning", () => log.lines.length > 0);
    assert.deepEqual([(await one()).pricePerHour, log.lines.length, gce.faults.count(/skus/)], [undefined, 1, 1]);
  });
});

describe("writes", () => {
  test("more than 1,000 machines are created and deleted in batches", async (t) => {
    const { gce, start, id } = await setUp(t, { "pool-a": {} });
    const { provider } = await start();
    assert.equal(verdict(await provider.grow(id, { from: 0, to: 1500 }, signal)), "accepted");
    assert.equal(
      verdict(await provider.remove(id, [...gce.machines("pool-a").slice(1), "no-such"], signal)),
      "accepted",
    );
    assert.deepEqual([gce.target("pool-a"), gce.faults.count("writes")], [1, 4]);
  });

  test("an operation that ends in an error is a refusal", async (t) => {
    const { gce, start, id } = await setUp(t, { "pool-a": {} });
    gce.operationError = { code: "QUOTA_EXCEEDED", message: "Quota 'CPUS' exceeded." };
    const { provider, one } = await start();
    assert.deepEqual(
      [verdict(await provider.grow(id, { from: 0, to: 1 }, signal)), (await one()).target],
      ["quota", 0],
    );
  });

  test("an operation that ends in a server error is sent again under a new id", async (t) => {
    const { gce, clock, start, id } = await setUp(t, { "pool-a": {} });
    const { provider } = await start();
    const grow = async () => verdict(await clock.skipSleeps(() => provider.grow(id, { from: 0, to: 1 }, signal)));
    gce.operationError = { code: "INTERNAL_ERROR", message: "Internal error. Please try again." };
    assert.equal(await grow(), "unknown");
    gce.operationError = undefined;
    assert.deepEqual([await grow(), gce.target("pool-a")], ["accepted", 1]);
  });

  test("an increase that outlasts the wait counts from the start", async (t) => {
    const { gce, start, id } = await setUp(t, { "pool-a": {} });
    gce.slowOperations = true;
    const { provider, one } = await start();
    assert.deepEqual(
      [verdict(await provider.grow(id, { from: 0, to: 2 }, signal)), (await one()).target],
      ["accepted", 2],
    );
  });

  test("a slow increase whose reply was lost is applied once when it is repeated", async (t) => {
    const { gce, clock, start, id } = await setUp(t, { "pool-a": {} });
    gce.slowOperations = true;
    gce.faults.inject("writes", { kind: "lose-reply" }, 1);
    const { provider } = await start();
    assert.equal(verdict(await clock.skipSleeps(() => provider.grow(id, { from: 0, to: 2 }, signal))), "accepted");
    assert.equal(gce.faults.count("writes"), 2);
    gce.settle();
    assert.equal(gce.target("pool-a"), 2);
  });

  test("a target that has no members is trimmed", async (t) => {
    const { gce, start, id } = await setUp(t, { "pool-a": { size: 2 } });
    gce.group("pool-a").unlisted = 3;
    const before = gce.machines("pool-a");
    assert.equal(verdict(await (await start()).provider.trim(id, { from: 5, to: 2 }, signal)), "accepted");
    assert.deepEqual([gce.target("pool-a"), gce.machines("pool-a")], [2, before]);
  });

  test("a group that the flags do not cover is never written to", async (t) => {
    const { gce, start } = await setUp(t, { other: {} });
    assert.equal(
      verdict(await (await start()).provider.grow(gce.idOf("other"), { from: 0, to: 1 }, signal)),
      "invalid",
    );
  });

  test("launch errors are classed, and an unknown one is void once the machine runs", async (t) => {
    const { gce, start } = await setUp(t, { "pool-a": {} });
    const cases = [
      [["QUOTA_EXCEEDED", "ODD"], undefined, "quota QUOTA_EXCEEDED"],
      [["QUOTA_EXCEEDED", "ZONE_RESOURCE_POOL_EXHAUSTED"], undefined, "capacity RESOURCE_POOL_EXHAUSTED"],
      [["IP_SPACE_EXHAUSTED_WITH_DETAILS"], undefined, "other IP_SPACE_EXHAUSTED"],
      [["ODD"], "STAGING", "other ODD"],
      [["ODD"], "RUNNING", undefined],
    ];
    gce.group("pool-a").members = cases.map(([codes, instanceStatus], index) => {
      return {
        name: `pool-a-${index}`,
        currentAction: "CREATING",
        instanceStatus,
        errors: codes.map((code) => ({ code, message: "" })),
      };
    });
    const { instances } = await (await start()).one();
    assert.deepEqual(
      instances.map(({ failure }) => failure && `${failure.kind} ${failure.code}`),
      cases.map(([, , wanted]) => wanted),
    );
  });
});

describe("creating groups", () => {
  const FAMILY = "cloud.google.com/machine-family";
  const MODEL = { "pool-a": { kubeEnv: variables(`node_labels=team=ml,${FAMILY}=n2`) } };

  test("only machine types that the model's template suits are offered", async (t) => {
    const { gce, start, id } = await setUp(t, {
      ...MODEL,
      "pool-pinned": { properties: { minCpuPlatform: "Intel Ice Lake" } },
    });
    const { factory } = (await start()).provider;
    const names = async (model) => (await factory.machineTypes(model, signal)).map(({ name }) => name);
    assert.deepEqual(await names(id), ["e2-standard-8", "n1-standard-4", "n2-standard-4", "n2-standard-16"]);
    assert.deepEqual(await names(gce.idOf("pool-pinned")), ["n2-standard-4", "n2-standard-16"]);
    assert.equal(verdict(await factory.create(id, "t2a-standard-4", signal)), "invalid");
  });

  for (const templateScope of ["global", "regions/europe-west4"]) {
    test(`a copy is made once, is as offered, outlives a restart and goes with its template (${templateScope})`, async (t) => {
      const { gce, start, id } = await setUp(t, { "pool-a": { ...MODEL["pool-a"], templateScope } });
      const flags = { nodes: [`1:7:${id}`], nodeGroupAutoDiscovery: [] };
      const { factory } = (await start(flags)).provider;
      const [offer] = await factory.machineTypes(id, signal);
      for (let round = 0; round < 2; round++)
        assert.equal(verdict(await factory.create(id, offer.name, signal)), "accepted");

      const restarted = await start(flags);
      const [model, copy, ...others] = await restarted.all();
      assert.deepEqual(
        [model.autoprovisioned, copy.autoprovisioned, copy.min, copy.max, others],
        [false, true, 0, 7, []],
      );
      assert.deepEqual([copy.template, copy.template.labels[FAMILY]], [offer.template, "e2"]);
      assert.equal(verdict(await restarted.provider.factory.delete(copy.id, signal)), "accepted");
      assert.deepEqual([gce.migs.length, gce.templates.size], [1, 1]);
    });
  }

  test("a creation that was cut short after the template is finished by the next", async (t) => {
    const { gce, start, id } = await setUp(t, MODEL);
    const { factory } = (await start()).provider;
    gce.faults.inject("writes", { kind: "lose-reply" }, 1);
    assert.equal(verdict(await factory.create(id, "n2-standard-16", signal)), "unknown");
    assert.equal(verdict(await factory.create(id, "n2-standard-16", signal)), "accepted");
    assert.deepEqual([gce.migs.length, gce.templates.size], [2, 2]);
  });

  test("no group is deleted that has machines, lacks the mark or only borrowed it", async (t) => {
    const { gce, start, id } = await setUp(t, { ...MODEL, "pool-clone": {} });
    const { factory } = (await start()).provider;
    await factory.create(id, "n2-standard-16", signal);
    const copy = gce.migs.at(-1);
    gce.group("pool-clone").description = copy.description;
    gce.resize(copy.name, 1);
    const outcomes = await Promise.all(
      [copy.name, "pool-a", "pool-clone"].map((name) => factory.delete(gce.idOf(name), signal)),
    );
    assert.deepEqual([outcomes.map(verdict), gce.migs.length], [["stale", "invalid", "invalid"], 3]);
  });
});
