import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, describe, test } from "node:test";
import { status } from "@grpc/grpc-js";
import { GIB } from "../../src/model/quantity.ts";
import { createRemoteExpander } from "../../src/providers/externalgrpc/expander.ts";
import { createProvider } from "../../src/providers/externalgrpc/index.ts";
import { decodeOptions, encodeOptions } from "../../src/providers/externalgrpc/options.ts";
import { grpcError, makeIdentity, startGrpcExpander, startGrpcProvider } from "../fakes/grpc.ts";
import { machine, node, pods } from "../support/facts.ts";
import { temporaryFolder } from "../support/processes.ts";
import { providerContext, recordingLog } from "../support/provider-context.ts";
import { providerContract } from "../support/provider-contract.ts";
import { eventually } from "../support/wait.ts";

const signal = new AbortController().signal;
const { dir, remove } = temporaryFolder("grpc");
after(remove);
const [identity, client] = [makeIdentity(dir, "server"), makeIdentity(dir, "client")];
const misnamed = makeIdentity(dir, "misnamed", "DNS:other.invalid,DNS:address.invalid");
const STOCK_OUT = { errorCode: "sold-out", errorMessage: "none left", instanceErrorClass: 1 };
const VERSIONS = ["old", "new"];

let files = 0;
function configFile(content) {
  const file = path.join(dir, `config-${++files}.yaml`);
  fs.writeFileSync(file, content);
  return file;
}

const contextFor = (config, parts) =>
  providerContext({ flags: { cloudConfig: configFile(JSON.stringify({ grpc_timeout: "30s", ...config })) }, ...parts });

for (const version of VERSIONS) {
  providerContract(`externalgrpc, ${version} protocol`, async (groups, clock) => {
    const { cloud, address, faults, close } = await startGrpcProvider({ version });
    for (const { name, ...sizes } of groups) cloud.addGroup(name, sizes);
    return {
      provider: await createProvider(contextFor({ address }, { clock })),
      faults,
      target: (name) => cloud.groups.get(name).target,
      machines: (name) => cloud.machines(name).map(({ id }) => id),
      settle: () => cloud.settle(),
      resize: (name, target) => cloud.resize(name, target),
      stockOut: (name) => void (cloud.groups.get(name).errorInfo = STOCK_OUT),
      breakGroup: (name) => void (cloud.groups.get(name).broken = true),
      freezeReads: () => cloud.freezeReads(),
      close,
    };
  });
}

/** A server with the one group `a`, and a provider on it. */
async function setUp(t, { group, server: settings, config, nodes = new Map() } = {}) {
  const server = await startGrpcProvider(settings);
  t.after(server.close);
  const a = server.cloud.addGroup("a", group);
  const context = contextFor({ address: server.address, ...config }, { nodes: () => nodes });
  const provider = await createProvider(context);
  t.after(() => provider.close());
  const observe = async () => (await provider.observe(signal))[0];
  const grow = (from, to) => provider.grow("a", { from, to }, signal);
  return { ...server, a, provider, observe, grow, clock: context.clock };
}

describe("the provider", () => {
  for (const version of VERSIONS) {
    const span = (seconds) => (version === "old" ? { duration: seconds * 1e9 } : { seconds });

    test(`reads the template, price, GPU label and options of a server of the ${version} protocol`, async (t) => {
      const taints = [{ key: "gpu", value: "", effect: "NoSchedule" }];
      const options = (defaults) => ({ ...defaults, scaleDownUtilizationThreshold: 0.7, unneeded: span(90) });
      const group = { taints, options, price: 0.25, allocatable: { cpu: "3900m", memory: "15Gi", bad: "x" } };
      const { provider, observe } = await setUp(t, { group, server: { version } });
      const seen = await observe();
      assert.deepEqual(seen.template, {
        labels: { pool: "a" },
        taints,
        capacity: { cpu: 4000, memory: 16 * GIB, pods: 110 },
        allocatable: { cpu: 3900, memory: 15 * GIB },
      });
      assert.match(seen.warnings.join(), /status.allocatable.bad: "x" is ignored/);
      assert.deepEqual([seen.pricePerHour, provider.traits.gpuLabel], [0.25, "example.com/gpu-type"]);
      const timers = { unneededMs: 90_000, unreadyMs: 1_200_000, provisionMs: 900_000 };
      assert.deepEqual(seen.options, { utilizationThreshold: 0.7, gpuUtilizationThreshold: 0.5, ...timers });
    });

    test(`keeps the flags' values for options that a server of the ${version} protocol leaves out`, async (t) => {
      const options = () => ({ scaleDownUtilizationThreshold: 0.3, provision: span(0) });
      const { observe } = await setUp(t, { group: { options }, server: { version } });
      assert.deepEqual((await observe()).options, { utilizationThreshold: 0.3 });
    });
  }

  test("takes the form of a timer that the server changed, not the one that it echoed", () => {
    const { groupDefaults } = providerContext();
    const echo = { ...encodeOptions(groupDefaults), oldUnneeded: { duration: 5e9 }, newUnready: { seconds: 7 } };
    const { unneededMs, unreadyMs } = decodeOptions(echo, groupDefaults, []);
    assert.deepEqual([unneededMs, unreadyMs], [5000, 7000]);
  });

  test("works with a server that has no optional method, at 2 calls a scan and 2 for each group", async (t) => {
    const { handlers, faults, observe, clock } = await setUp(t, { group: { size: 5 } });
    for (const method of ["NodeGroupTemplateNodeInfo", "NodeGroupGetOptions", "GPULabel"]) delete handlers[method];
    const { template, options, warnings, target } = await observe();
    assert.deepEqual([template, options, warnings, target], [undefined, {}, [], 5]);
    const before = faults.count();
    clock.advance(10_000);
    await observe();
    assert.equal(faults.count() - before, 4);
  });

  test("does not read a failed list as no groups, and carries on after the server restarts", async (t) => {
    const { observe, close, reopen } = await setUp(t, { group: { size: 1 } });
    await observe();
    close();
    await assert.rejects(observe(), /UNAVAILABLE|CANCELLED/);
    await reopen();
    await eventually(async () => assert.equal((await observe()).target, 1));
  });

  test("buys nothing twice when a resize lands after its deadline", async (t) => {
    const { a, handlers, grow, observe } = await setUp(t);
    const increase = handlers.NodeGroupIncreaseSize;
    let land;
    handlers.NodeGroupIncreaseSize = (request) => {
      land = () => increase(request);
      throw grpcError(status.DEADLINE_EXCEEDED, "deadline exceeded");
    };
    assert.equal((await grow(0, 2)).kind, "unknown");
    handlers.NodeGroupIncreaseSize = increase;
    assert.deepEqual([(await observe()).target, (await grow(0, 2)).why], [0, "stale"]);
    land();
    assert.deepEqual([a.target, (await grow(2, 3)).kind], [2, "accepted"]);
  });

  test("gives up on a silent server after grpc_timeout", async (t) => {
    const { handlers, observe } = await setUp(t, { config: { grpc_timeout: "100ms" } });
    handlers.Refresh = () => new Promise(() => {});
    await assert.rejects(observe(), /DEADLINE_EXCEEDED/);
  });

  test("tells a quota from a fault in a server's plain error", async (t) => {
    const { handlers, grow } = await setUp(t);
    for (const [text, verdict] of [
      ["Quota 'CPUS' exceeded", "quota"],
      ["connection reset", "unknown"],
    ]) {
      handlers.NodeGroupIncreaseSize = () => Promise.reject(new Error(text));
      const outcome = await grow(0, 1);
      assert.equal(outcome.why ?? outcome.kind, verdict);
    }
  });

  test("counts a failed machine with no id as shortfall, and still removes the others", async (t) => {
    const { a, provider, observe } = await setUp(t, { group: { size: 2 } });
    a.target = 3;
    a.instances.push({ status: { instanceState: 2, errorInfo: { ...STOCK_OUT, errorCode: "QuotaExceeded" } } });
    const { instances, shortfallFailure } = await observe();
    assert.deepEqual([instances.length, shortfallFailure.kind], [2, "quota"]);
    assert.equal((await provider.remove("a", [instances[0].id], signal)).kind, "accepted");
  });

  test("deletes a node by its name and labels, and a machine with no node by a stand-in", async (t) => {
    const nodes = new Map([["n1", node("n1", { providerId: "fake://a-1", labels: { pool: "a" } })]]);
    const { a, cloud, provider } = await setUp(t, { group: { size: 3 }, nodes });
    a.instances[2].status = { instanceState: 2, errorInfo: STOCK_OUT };
    await provider.remove(
      "a",
      a.instances.map(({ id }) => id),
      signal,
    );
    const told = ({ name, labels, annotations }) => [name, labels?.pool ?? Object.values(annotations)[0]];
    assert.deepEqual(cloud.deleted.map(told), [
      ["n1", "a"],
      ["fake://a-2", "unregistered"],
      ["fake://a-3", "create-error"],
    ]);
  });

  test("deletes no machine that the server lists but disowns", async (t) => {
    const { handlers, cloud, provider } = await setUp(t, { group: { size: 1 } });
    handlers.NodeGroupForNode = () => ({ nodeGroup: {} });
    assert.deepEqual([(await provider.remove("a", ["fake://a-1"], signal)).why, cloud.deleted], ["invalid", []]);
  });
});

describe("its connection", () => {
  const mutual = { ...client, cacert: identity.cert };

  test("is mutual TLS when a certificate is given", async (t) => {
    assert.equal((await (await setUp(t, { server: { identity, client }, config: mutual })).observe()).id, "a");
  });

  const refusals = {
    "the server's CA is another": [
      { identity, client },
      { ...mutual, cacert: client.cert },
    ],
    "the server's certificate is for another name": [
      { identity: misnamed, client },
      { ...mutual, cacert: misnamed.cert },
    ],
    "the server does not know the client": [
      { identity, client },
      { ...mutual, ...misnamed },
    ],
    "the server speaks plain text": [{}, mutual],
  };
  for (const [why, [server, config]] of Object.entries(refusals)) {
    test(`carries no call when ${why}`, async (t) => {
      const { observe, faults } = await setUp(t, { server, config });
      await assert.rejects(observe(), /UNAVAILABLE/);
      assert.equal(faults.count(), 0);
    });
  }

  test("is read from a file saved on Windows, with keys in any case", async (t) => {
    const { address } = await setUp(t);
    const cloudConfig = configFile(
      Buffer.from(`\uFEFF# mine\r\nAddress: " ${address} "\r\nCACERT: /unused\r\n`, "utf16le"),
    );
    const context = providerContext({ flags: { cloudConfig } });
    const provider = await createProvider(context);
    t.after(() => provider.close());
    assert.equal((await provider.observe(signal)).length, 1);
    assert.match(context.log.lines[0], /not encrypted, and key and cacert have no effect/);
  });

  test("is refused with the key and the cause when the file is wrong", async () => {
    const address = "127.0.0.1:1";
    const cases = [
      [{}, /address is missing/],
      [{ address: "127.0.0.1" }, /address: expected host:port/],
      [{ address, grpc_timeout: 5 }, /grpc_timeout must be a duration/],
      [{ address, ...client }, /cacert is needed too/],
      [{ address, ...mutual, cacert: client.key }, /cacert: \S+ holds no PEM certificate/],
      [{ address, ...mutual, key: identity.key }, /certificate or its key cannot be used/],
    ];
    for (const [config, message] of cases) {
      await assert.rejects(createProvider(contextFor(config)), { name: "InputError", message });
    }
  });
});

describe("the expander", () => {
  const option = (group, podCount = 2) => ({
    group,
    template: machine({ cpu: 8 }),
    nodeCount: 3,
    pods: pods(podCount, "web", { cpu: 0.5 }),
  });

  async function ask(t, choose, { version, options = [option("a"), option("b")], certPath = identity.cert } = {}) {
    const server = await startGrpcExpander(choose, { version, identity });
    const log = recordingLog();
    const expander = await createRemoteExpander({ url: server.address, certPath, log });
    t.after(() => [expander, server].forEach((each) => each.close()));
    return { kept: await expander.bestOptions(options, signal), request: server.requests[0], log: log.lines };
  }

  for (const version of VERSIONS) {
    test(`shows a server of the ${version} protocol the pods and nodes, and keeps its choice`, async (t) => {
      const { kept, request } = await ask(t, () => ["b", "unheard-of"], { version });
      const [{ nodeCount, pods: sent }] = request.options;
      assert.deepEqual([kept, nodeCount, sent.length], [["b"], 3, 2]);
      assert.equal(sent[0].spec.containers[0].resources.requests.cpu.string, "500m");
      assert.equal(request.nodes.b.status.allocatable.cpu.string, "8000m");
    });
  }

  test("buys nothing when the reply is empty", async (t) => {
    assert.deepEqual((await ask(t, () => [])).kept, []);
  });

  test("keeps all options, and says so, after an error, unknown ids or a wrong certificate", async (t) => {
    const failures = [
      await ask(t, () => assert.fail("broken")),
      await ask(t, () => ["z"]),
      await ask(t, () => ["a"], { certPath: client.cert }),
    ];
    for (const { kept, log } of failures) {
      assert.deepEqual(kept, ["a", "b"]);
      assert.match(log.join(), /^warn: The gRPC expander .* failed/);
    }
  });

  test("stays within a Go server's 4 MiB by listing fewer pods", async (t) => {
    const large = option("a", 2000);
    const options = Array.from({ length: 20 }, (_, i) => ({ ...large, group: `g${i}` }));
    const { kept, request } = await ask(t, () => ["g7"], { options });
    const [{ debug, pods: sent }] = request.options;
    assert.deepEqual([kept, debug], [["g7"], "2000 pods on 3 nodes"]);
    assert.ok(sent.length >= 250 && sent.length < 2000);
  });

  test("does not start without its certificate", async () => {
    const settings = { url: "127.0.0.1:1", certPath: "", log: recordingLog() };
    await assert.rejects(createRemoteExpander(settings), /needs --grpc-expander-cert/);
  });
});
