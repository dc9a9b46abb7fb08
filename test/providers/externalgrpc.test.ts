import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import path from "node:path";
import { after, describe, test } from "node:test";
import { status } from "@grpc/grpc-js";
import { GIB } from "../../src/model/quantity.ts";
import { parseAddress, proxyOf } from "../../src/providers/externalgrpc/address.ts";
import { createRemoteExpander } from "../../src/providers/externalgrpc/expander.ts";
import { createProvider } from "../../src/providers/externalgrpc/index.ts";
import { decodeOptions, encodeOptions } from "../../src/providers/externalgrpc/options.ts";
import { grpcError, makeAuthority, startGrpcExpander, startGrpcProvider } from "../fakes/grpc.ts";
import { machine, node, pods } from "../support/facts.ts";
import { temporaryFolder } from "../support/processes.ts";
import { providerContext, recordingLog } from "../support/provider-context.ts";
import { providerContract } from "../support/provider-contract.ts";
import { eventually } from "../support/wait.ts";

const signal = new AbortController().signal;
const { dir, remove } = temporaryFolder("grpc");
after(remove);
const [ca, otherCa] = [makeAuthority(dir, "ours"), makeAuthority(dir, "other")];
const [identity, client] = [ca.identity("server"), ca.identity("client")];
const named = ca.identity("named", "DNS:provider.invalid,DNS:address.invalid");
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

for (const [version, placesBy] of [
  ["old", "id"],
  ["new", "label"],
]) {
  providerContract(`externalgrpc, ${version} protocol, placing by ${placesBy}`, async (groups, clock) => {
    const { cloud, address, faults, close } = await startGrpcProvider({ version, placesBy });
    for (const { name, ...sizes } of groups) cloud.addGroup(name, sizes);
    const joined = () =>
      [...cloud.groups.values()].flatMap(({ instances, labels }) =>
        instances.flatMap(({ id, status }) =>
          status.errorInfo ? [] : [node(id.slice(7), { providerId: id, labels })],
        ),
      );
    const nodes = () => new Map(placesBy === "label" ? joined().map((each) => [each.key, each]) : []);
    return {
      provider: await createProvider(contextFor({ address }, { clock, nodes })),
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
async function setUp(t, { group, server: settings, config, nodes = new Map(), ...parts } = {}) {
  const server = await startGrpcProvider(settings);
  t.after(server.close);
  const a = server.cloud.addGroup("a", group);
  const address = config?.address?.replace("PORT", server.port) ?? server.address;
  const context = contextFor({ ...config, address }, { nodes: () => nodes, ...parts });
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

  for (const [version, answer, ignores] of [
    ["new", false, false],
    ["new", true, true],
    ["old", false, true],
  ]) {
    test(`with the flag on, DaemonSets are ${ignores ? "ignored" : "counted"} when the ${version} protocol says ${answer}`, async (t) => {
      const groupDefaults = { ...providerContext().groupDefaults, ignoreDaemonSetsUtilization: true };
      const options = (defaults) => ({ ...defaults, ignoreDaemonSetsUtilization: answer });
      const { observe } = await setUp(t, { group: { options }, server: { version }, groupDefaults });
      assert.equal({ ...groupDefaults, ...(await observe()).options }.ignoreDaemonSetsUtilization, ignores);
    });
  }

  test("takes a plain error that says 'not implemented' for no options, and asks once a minute", async (t) => {
    const { faults, observe, clock } = await setUp(t);
    for (let scan = 0; scan < 7; scan++) {
      const { options, warnings } = await observe();
      assert.deepEqual([options, warnings], [{}, []]);
      clock.advance(10_000);
    }
    assert.equal(faults.count(/GetOptions/), 2);
  });

  test("warns of any other error about options", async (t) => {
    const { observe } = await setUp(t, { group: { options: () => assert.fail("the cloud is down") } });
    assert.match((await observe()).warnings.join(), /NodeGroupGetOptions failed: .*the cloud is down/);
  });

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

  test("deletes a failed launch and a node through a server that places by label, but no stranger", async (t) => {
    const nodes = new Map([["n1", node("n1", { providerId: "fake://a-1", labels: { pool: "a" } })]]);
    const { a, cloud, provider } = await setUp(t, { group: { size: 3 }, nodes, server: { placesBy: "label" } });
    a.instances[2].status = { instanceState: 2, errorInfo: STOCK_OUT };
    const outcomes = [];
    for (const id of ["fake://a-3", "fake://a-2", "fake://a-1"])
      outcomes.push(await provider.remove("a", [id], signal));
    assert.deepEqual(
      outcomes.map(({ kind }) => kind),
      ["accepted", "refused", "accepted"],
    );
    assert.deepEqual([cloud.deleted.map(({ name }) => name), a.target], [["fake://a-3", "n1"], 1]);
  });

  test("still asks where a failed launch belongs when it has a node", async (t) => {
    const nodes = new Map([["n1", node("n1", { providerId: "fake://a-1", labels: { pool: "b" } })]]);
    const group = { size: 1, errorInfo: STOCK_OUT };
    const { cloud, provider } = await setUp(t, { group, nodes, server: { placesBy: "label" } });
    assert.deepEqual([(await provider.remove("a", ["fake://a-1"], signal)).why, cloud.deleted], ["invalid", []]);
  });

  test("deletes no machine that the server lists but disowns", async (t) => {
    const { handlers, cloud, provider } = await setUp(t, { group: { size: 1 } });
    handlers.NodeGroupForNode = () => ({ nodeGroup: {} });
    assert.deepEqual([(await provider.remove("a", ["fake://a-1"], signal)).why, cloud.deleted], ["invalid", []]);
  });
});

describe("its connection", () => {
  const mutual = { cert: client.cert, key: client.key, cacert: ca.root };
  const secure = { identity, clientCa: ca.root };
  const connects = async (t, parts) => assert.equal((await (await setUp(t, parts)).observe()).id, "a");

  const anchors = { "the root CA": ca.root, "the intermediate CA": ca.intermediate, "its own": identity.leaf };
  for (const [which, cacert] of Object.entries(anchors)) {
    test(`is mutual TLS with a server that is trusted by ${which} certificate`, (t) =>
      connects(t, { server: secure, config: { ...mutual, cacert } }));
  }

  for (const address of [":PORT", "dns:///localhost:PORT", "passthrough:///127.0.0.1:PORT"]) {
    test(`is made to ${address}`, (t) => connects(t, { server: secure, config: { ...mutual, address } }));
  }

  test("is made to a Unix socket, with or without TLS", async (t) => {
    const cases = [
      { scheme: "unix://" },
      { scheme: "unix:", server: secure, config: mutual },
      { scheme: "unix://", server: { ...secure, identity: ca.identity("socket", "DNS:unix") }, config: mutual },
    ];
    for (const [index, { scheme, server, config }] of cases.entries()) {
      const socket = path.join(dir, `${index}.sock`);
      await connects(t, { server: { ...server, socket }, config: { ...config, address: scheme + socket } });
    }
  });

  /** Tunnels to the port that is asked for on loopback, whatever the host. */
  async function startProxy(t) {
    const asked = [];
    const proxy = http.createServer().on("connect", ({ url, headers }, socket) => {
      asked.push([url, atob(headers["proxy-authorization"]?.replace("Basic ", "") ?? "")]);
      const onward = net.connect(url.split(":")[1], "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
      for (const end of [socket, onward]) end.on("error", () => {});
      socket.pipe(onward).pipe(socket);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    t.after(() => proxy.close());
    return { asked, address: `127.0.0.1:${proxy.address().port}` };
  }

  test("never goes to loopback through a proxy", async (t) => {
    const { asked, address } = await startProxy(t);
    const env = { NO_PROXY: "127.0.0.1", no_proxy: "" };
    for (const name of ["http_proxy", "https_proxy", "grpc_proxy"]) env[name] = `http://${address}`;
    // The gRPC library reads the process's own environment.
    const before = process.env;
    t.after(() => Object.assign(process, { env: before }));
    process.env = { ...before, ...env };
    await connects(t, { env });
    assert.deepEqual(asked, []);
  });

  test("goes elsewhere through HTTPS_PROXY, and still checks the server's name", async (t) => {
    const { asked, address } = await startProxy(t);
    const parts = {
      env: { HTTPS_PROXY: `http://me:p%40ss@${address}` },
      config: { ...mutual, address: "provider.invalid:PORT" },
    };
    const { observe, port } = await setUp(t, { ...parts, server: { ...secure, identity: named } });
    assert.deepEqual([(await observe()).id, asked], ["a", [[`provider.invalid:${port}`, "me:p@ss"]]]);
    await assert.rejects((await setUp(t, { ...parts, server: secure })).observe(), /UNAVAILABLE/);
  });

  test("picks its proxy by Go's rules", () => {
    const HTTPS_PROXY = "proxy.invalid";
    const cases = [
      ["a.svc:1", { HTTPS_PROXY }, "proxy.invalid:80"],
      ["[fe80::1%eth0]:1", { https_proxy: "http://proxy.invalid:3128" }, "proxy.invalid:3128"],
      ["a.svc:1", { HTTP_PROXY: HTTPS_PROXY, http_proxy: HTTPS_PROXY }, undefined],
      ["a.svc:1", { HTTPS_PROXY, NO_PROXY: "b, .svc" }, undefined],
      ["10.1.2.3:1", { HTTPS_PROXY, NO_PROXY: "10.0.0.0/8" }, undefined],
      [":1", { HTTPS_PROXY }, undefined],
      ["unix:///p.sock", { HTTPS_PROXY }, undefined],
    ];
    for (const [address, env, proxy] of cases) {
      assert.equal(proxyOf(parseAddress(address, "address"), env)?.authority, proxy, address);
    }
    for (const proxy of ["https://me:hush@proxy.invalid", "http://me:hush%@proxy.invalid"]) {
      assert.throws(
        () => proxyOf(parseAddress("a.svc:1", "address"), { HTTPS_PROXY: proxy }),
        ({ name, message }) => name === "InputError" && message.startsWith("HTTPS_PROXY") && !/hush/.test(message),
      );
    }
  });

  const stranger = otherCa.identity("client");
  const refusals = {
    "the server's CA is another": [secure, { ...mutual, cacert: otherCa.intermediate }],
    "only another certificate of the server's CA is trusted": [secure, { ...mutual, cacert: client.leaf }],
    "the server's certificate is for another name": [{ ...secure, identity: named }, mutual],
    "the server does not know the client": [secure, { ...mutual, cert: stranger.cert, key: stranger.key }],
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
      [{ address: "unix://" }, /address: expected host:port/],
      [{ address: "unix://run/p.sock" }, /address: expected host:port/],
      [{ address: "a%b:1" }, /address: expected host:port/],
      [{ address: ":0" }, /address: expected host:port/],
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

  async function ask(t, choose, { version, options = [option("a"), option("b")], certPath = ca.root } = {}) {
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

  test("keeps the choice of a server that is trusted by its own certificate, which a CA signed", async (t) => {
    const { kept, log } = await ask(t, () => ["b"], { certPath: identity.leaf });
    assert.deepEqual([kept, log], [["b"], []]);
  });

  test("buys nothing when the reply is empty", async (t) => {
    assert.deepEqual((await ask(t, () => [])).kept, []);
  });

  test("keeps all options, and says so, after an error, unknown ids or a wrong certificate", async (t) => {
    const failures = [
      await ask(t, () => assert.fail("broken")),
      await ask(t, () => ["z"]),
      await ask(t, () => ["a"], { certPath: client.leaf }),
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
