import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import path from "node:path";
import { after, test } from "node:test";
import { stringify } from "yaml";
import { endpointOf } from "../../src/kube/auth/endpoint.ts";
import { inCluster } from "../../src/kube/auth/service-account.ts";
import { createClient, createTokenClient, KubeClient } from "../../src/kube/client.ts";
import { certificateFileFault, proxyFor } from "../../src/kube/transport.ts";
import { childOf } from "../../src/ports/signal.ts";
import { loopbackCertificate } from "../support/fake-server.ts";
import { temporaryFolder } from "../support/processes.ts";
import { ManualClock } from "../support/provider-context.ts";
import { until } from "../support/wait.ts";
import { answer, serve } from "./loopback.ts";

const { dir, remove } = temporaryFolder("kube");
after(remove);
const tls = loopbackCertificate();
const { signal } = new AbortController();
const base64 = (text) => Buffer.from(text).toString("base64");
const write = (name, content) => (fs.writeFileSync(path.join(dir, name), content), path.join(dir, name));
write("ca.crt", tls.cert);

const configOf = (cluster, user) => ({
  "current-context": "c",
  contexts: [{ name: "c", context: { cluster: "k", user: "u" } }],
  clusters: [{ name: "k", cluster }],
  users: [{ name: "u", user }],
});
const open = (kubeconfig, { context, ...options } = {}) =>
  createClient({ kubeconfig, context }, { env: {}, ...options });
const clientOf = (cluster, user, options) => open(write("config", stringify(configOf(cluster, user))), options);
const trusting = (server) => ({ server, "certificate-authority": "ca.crt" });
const get = async (client) => (await client.request("GET", "/x", { signal })).body;

/** Answers with what it learned of the caller, and refuses the tokens in `revoked`. */
const mirror = (t, revoked = []) =>
  serve(
    t,
    ({ headers, url, socket }, response) => {
      const token = headers.authorization?.replace("Bearer ", "");
      answer(response, revoked.includes(token) ? 401 : 200, {
        token,
        url,
        certified: socket.authorized,
        as: headers["impersonate-user"],
      });
    },
    { ...tls, ca: tls.cert, requestCert: true, rejectUnauthorized: false },
  );

test("a service account's token is read again after a minute, and at once when it is refused", async (t) => {
  const [revoked, clock] = [[], new ManualClock()];
  const { port } = await mirror(t, revoked);
  write("token", "one\n");
  const env = { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: String(port) };
  const client = new KubeClient(await inCluster(env, dir), { env, clock });
  const tokens = [];
  for (const step of [
    () => {},
    () => write("token", "two"),
    () => clock.advance(60_000),
    () => (write("token", "three"), revoked.push("two")),
    () => (fs.rmSync(path.join(dir, "token")), clock.advance(60_000)),
  ]) {
    step();
    tokens.push((await get(client)).token);
  }
  assert.deepEqual(tokens, ["one", "one", "two", "three", "three"]);
});

test("a kubeconfig gives tokens, token files, client certificates, impersonation and a path prefix", async (t) => {
  const { url } = await mirror(t);
  const seen = await get(await clientOf(trusting(`${url}/k8s/clusters/c/`), { token: "t", as: "viewer" }));
  assert.deepEqual(seen, { token: "t", url: "/k8s/clusters/c/x", certified: false, as: "viewer" });
  write("secret", "from-file\r\n");
  assert.equal((await get(await clientOf(trusting(url), { tokenFile: "secret" }))).token, "from-file");
  const pair = { "client-certificate": "ca.crt", "client-key-data": base64(tls.key) };
  assert.equal(
    (await get(await clientOf({ server: url, "certificate-authority-data": base64(tls.cert) }, pair))).certified,
    true,
  );
});

test("a server is trusted only by its authority, by SSL_CERT_FILE or SSL_CERT_DIR, or on request", async (t) => {
  const { url: server } = await mirror(t);
  await assert.rejects(get(await clientOf({ server }, {})), /self-signed/);
  await assert.rejects(get(await clientOf({ ...trusting(server), "tls-server-name": "other" }, {})), /altnames/);
  for (const env of [{ SSL_CERT_FILE: path.join(dir, "ca.crt") }, { SSL_CERT_DIR: `${dir}/missing:${dir}` }]) {
    assert.ok(await get(await clientOf({ server }, {}, { env })));
  }
  assert.ok(await get(await clientOf({ server, "insecure-skip-tls-verify": true }, {})));
});

test("a credential plugin is told of the cluster, and runs again on expiry and on a refusal", async (t) => {
  const [revoked, clock] = [[], new ManualClock()];
  const { url } = await mirror(t, revoked);
  const expiry = new Date(clock.now() + 600_000).toISOString();
  const status = `{"token":"%s-%s","expirationTimestamp":"${expiry}"}`;
  const script = `#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$1"\nprintf '{"status":${status}}' "$WHO" $(wc -l < "$1")\n`;
  fs.chmodSync(write("plugin", script), 0o755);
  const runs = path.join(dir, "runs");
  const apiVersion = "client.authentication.k8s.io/v1";
  const exec = {
    apiVersion,
    command: "./plugin",
    args: [runs],
    env: [{ name: "WHO", value: "me" }],
    provideClusterInfo: true,
  };
  const client = await clientOf(trusting(url), { exec }, { clock, env: { PATH: process.env.PATH } });
  assert.deepEqual(
    (await Promise.all([get(client), get(client)])).map(({ token }) => token),
    ["me-1", "me-1"],
  );
  revoked.push("me-1");
  assert.equal((await get(client)).token, "me-2");
  clock.advance(600_000);
  assert.equal((await get(client)).token, "me-3");
  const { spec } = JSON.parse(fs.readFileSync(runs, "utf8").split("\n")[0]);
  assert.deepEqual([spec.interactive, spec.cluster.server], [false, url]);

  const missing = { apiVersion, command: "./absent", installHint: "Install it." };
  await assert.rejects(get(await clientOf(trusting(url), { exec: missing })), /absent was not found. Install it./);
});

test("in a list of kubeconfigs the first to define a name wins, and a context can be chosen", async (t) => {
  const { url } = await mirror(t);
  const first = write(
    "first",
    stringify({
      users: [{ name: "u", user: { token: "first" } }],
      contexts: [{ name: "anonymous", context: { cluster: "k" } }],
    }),
  );
  const list = [first, `${dir}/missing`, write("second", stringify(configOf(trusting(url), { token: "second" })))].join(
    ":",
  );
  assert.equal((await get(await open(list))).token, "first");
  assert.equal((await get(await open(list, { context: "anonymous" }))).token, undefined);
  await assert.rejects(open(list, { context: "typo" }), /has no context "typo"; it has anonymous, c/);
});

test("a kubeconfig saved on Windows reads the same", async (t) => {
  const text = `\ufeff${stringify(configOf(trusting((await mirror(t)).url), { token: "t" })).replaceAll("\n", "\r\n")}`;
  for (const encoding of ["utf8", "utf16le"]) {
    assert.equal((await get(await open(write("config", Buffer.from(text, encoding))))).token, "t");
  }
});

/** A certificate that `issuer` has signed, or its own key without one. */
function issue(name, extension, issuer) {
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" ");
  const files = ["-keyout", `${name}.key`, "-out", `${name}.crt`, "-subj", `/CN=${name}`, "-addext", extension];
  const signer = issuer ? ["-CA", `${issuer}.crt`, "-CAkey", `${issuer}.key`] : [];
  execFileSync("openssl", [...request, ...files, ...signer], { cwd: dir, stdio: "pipe" });
  const read = (ending) => fs.readFileSync(path.join(dir, `${name}.${ending}`), "utf8");
  return { key: read("key"), cert: read("crt") };
}
const ok = (_, response) => answer(response, 200, {});

test("an intermediate authority is trusted by itself, and an unrelated one is not", async (t) => {
  issue("root", "keyUsage=keyCertSign");
  issue("middle", "keyUsage=keyCertSign", "root");
  const { url: server } = await serve(t, ok, issue("leaf", "subjectAltName=IP:127.0.0.1", "middle"));
  assert.ok(await get(await clientOf({ server, "certificate-authority": "middle.crt" }, {})));
  await assert.rejects(get(await clientOf(trusting(server), {})), /unable to (verify|get local issuer)/);
});

test("a certificate is checked against an address in tls-server-name, which is not sent as a name", async (t) => {
  const certificate = issue("service", "subjectAltName=IP:10.96.0.1,IP:fd00::1");
  const { url: server } = await serve(
    t,
    ({ socket }, response) => answer(response, 200, [socket.servername]),
    certificate,
  );
  const as = async (name) =>
    get(await clientOf({ server, "certificate-authority": "service.crt", "tls-server-name": name }, {}));
  assert.deepEqual([await as("10.96.0.1"), await as("fd00:0::1")], [[false], [false]]);
  for (const other of ["10.96.0.2", "fd00::2", undefined]) await assert.rejects(as(other), /altnames/);
});

test("--kubernetes gives the address, and its query the source of the credentials", async (t) => {
  const { url } = await mirror(t);
  const plain = await serve(t, ({ headers }, response) => answer(response, 200, { token: headers.authorization }));
  write("token", "account");
  const auth = write("auth", stringify(configOf(trusting("https://127.0.0.1:1"), { token: "file" })));
  const inPod = { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: "1" };
  const tokenAt = async (server, env = inPod) =>
    (await get(new KubeClient(await endpointOf({ server }, env, dir), { env }))).token;
  assert.equal(await tokenAt(url), "account");
  assert.equal(await tokenAt(`${url}?inClusterConfig=false&auth=${auth}`), "file");
  assert.equal(await tokenAt(`${url}?inClusterConfig=false&insecure=true`), undefined);
  assert.equal(await tokenAt(`${url}?inClusterConfig=false&insecure=1&useServiceAccount=true`), "account");
  assert.equal(await tokenAt(`${url}?insecure=true`, {}), undefined);
  assert.equal(await tokenAt(plain.url), undefined);
  await assert.rejects(tokenAt(`${url}?inClusterConfig=false`), /self-signed/);
  await assert.rejects(tokenAt(`${url}?inClusterConfig=maybe`), /inClusterConfig must be true or false/);
});

test("as for kubectl, a bare address is plain HTTP, which gets no credentials", async (t) => {
  const { url, port } = await serve(t, ({ headers }, response) => answer(response, 200, headers));
  const user = { token: "s3cret", as: "a", "as-user-extra": { scopes: ["view"], "acme.io/team": ["x"] } };
  for (const server of [url, `127.0.0.1:${port}`]) {
    const seen = await get(await clientOf({ server }, user));
    assert.deepEqual(
      [seen.authorization, seen["impersonate-extra-scopes"], seen["impersonate-extra-acme.io%2fteam"]],
      [undefined, "view", "x"],
    );
  }
  const secure = trusting(`127.0.0.1:${(await mirror(t)).port}`);
  assert.equal((await get(await clientOf(secure, { token: "t", tokenFile: "nowhere" }))).token, "t");
});

test("a plugin's prompt is shown while it waits, and the wait is no part of the call's time", async (t) => {
  const script = `#!/bin/sh\necho enter the code ABC >&2\nuntil [ -e "$0.done" ]; do sleep 0.05; done\necho '{"status":{"token":"t"}}'\n`;
  fs.chmodSync(write("login", script), 0o755);
  t.mock.method(process.stderr, "write", (text) => /code ABC/.test(text) && setTimeout(write, 1100, "login.done", ""));
  const exec = { apiVersion: "client.authentication.k8s.io/v1", command: "./login" };
  const client = await clientOf(trusting((await mirror(t)).url), { exec }, { env: { PATH: process.env.PATH } });
  assert.equal((await client.request("GET", "/", { signal, timeoutMs: 1000 })).body.token, "t");
});

test("a redirect is followed with its body on the same server, and never to another", async (t) => {
  const other = await serve(t, ok);
  const targets = { "/old": "/new", "/away": other.url, "/loop": "/loop" };
  const { url } = await serve(t, async (request, response) => {
    const [location, body] = [targets[request.url], (await request.toArray()).join("")];
    answer(response, location ? 307 : 200, [request.method, body], location && { location });
  });
  const put = (route) => createTokenClient({ server: url }, { env: {} }).request("PUT", route, { signal, body: 7 });
  assert.deepEqual((await put("/old")).body, ["PUT", "7"]);
  assert.deepEqual([(await put("/away")).status, (await put("/loop")).status], [307, 307]);
});

test("an SSL_CERT_FILE that adds nothing is named", () => {
  const faultOf = (name) => certificateFileFault({ SSL_CERT_FILE: path.join(dir, name) });
  assert.match(faultOf("nowhere"), /^SSL_CERT_FILE: cannot read .*nowhere/);
  assert.deepEqual([faultOf("ca.crt"), certificateFileFault({})], [undefined, undefined]);
});

const local = { server: "https://127.0.0.1" };
const faultyConfigs: [name: string, content: string | object, message: RegExp][] = [
  ["broken YAML", "users:\n- token: [s3cret\nx: {", /line \d is not valid YAML/],
  ["no context", "", /sets no current-context/],
  ["no server", configOf({}, {}), /cluster "k": server is missing/],
  ["a token that is a list", configOf(local, { token: ["s3cret"] }), /user "u": token must be text/],
  ["a missing token file", configOf(local, { tokenFile: "nowhere" }), /tokenFile: cannot read .*nowhere/],
  ["a key that is not PEM", configOf(local, { "client-key-data": "s3cret" }), /client-key-data is not base64 of PEM/],
  [
    "an auth provider",
    configOf(local, { "auth-provider": { name: "gcp" } }),
    /auth-provider is not supported; use exec/,
  ],
  [
    "a SOCKS proxy",
    configOf({ ...local, "proxy-url": "socks5://u:s3cret@127.0.0.1" }, {}),
    /proxy-url must be an http/,
  ],
];
for (const [name, content, message] of faultyConfigs) {
  test(`a kubeconfig with ${name} is refused by place and cause, without its secrets`, async () => {
    const error = await open(write("config", typeof content === "string" ? content : stringify(content))).catch(
      (e) => e,
    );
    assert.equal(error.name, "InputError");
    assert.match(error.message, message);
    assert.doesNotMatch(error.message, /s3cret/);
  });
}

test("calls go through the proxy of the kubeconfig or of the environment, with TLS to the server", async (t) => {
  const { port, url } = await mirror(t);
  const proxy = await serve(t);
  const tunnels = [];
  proxy.server.on("connect", (request, near) => {
    tunnels.push(request.url);
    const far = net.connect(port, "127.0.0.1", () => near.write("HTTP/1.1 200 OK\r\n\r\n"));
    near.pipe(far).pipe(near);
    t.after(() => [near, far].forEach((socket) => socket.destroy()));
  });
  const pair = { "client-certificate": "ca.crt", "client-key-data": base64(tls.key) };
  assert.ok((await get(await clientOf({ ...trusting(url), "proxy-url": proxy.url }, pair))).certified);
  const named = { ...trusting("https://api.invalid"), "tls-server-name": "localhost" };
  const client = await clientOf(named, {}, { env: { https_proxy: proxy.url } });
  assert.ok((await get(client)) && (await get(client)));
  assert.deepEqual(tunnels, [`127.0.0.1:${port}`, "api.invalid:443"]);
});

for (const [target, NO_PROXY, proxied] of [
  ["10.96.0.1", "a, 10.96.0.0/12", false],
  ["10.0.0.1", "10.96.0.0/12,10.0.0.0/99,", true],
  ["[fd00::1]", "fd00::/8", false],
  ["a.Example.com", "example.COM", false],
  ["example.com", ".example.com", true],
  ["badexample.com", "example.com", true],
  ["example.com:6443", "example.com:443", true],
  ["example.com", "*", false],
  ["localhost", "", false],
]) {
  test(`with NO_PROXY="${NO_PROXY}", ${target} is ${proxied ? "proxied" : "direct"}`, () => {
    assert.equal(
      proxyFor(`https://${target}`, { HTTPS_PROXY: "proxy:3128", NO_PROXY })?.host,
      proxied ? "proxy:3128" : undefined,
    );
  });
}

test("Retry-After is obeyed where repeating is safe, and is reported otherwise", async (t) => {
  const [script, clock] = [[], new ManualClock()];
  const { url } = await serve(t, (_, response) => answer(response, script.shift() ?? 200, {}, { "retry-after": "2" }));
  const client = createTokenClient({ server: url }, { clock, env: {} });
  const call = (method, statuses, options) => {
    script.splice(0, script.length, ...statuses);
    return clock.skipSleeps(() => client.request(method, "/", { signal, ...options }));
  };
  const beganMs = clock.now();
  assert.deepEqual([(await call("GET", [429, 503])).status, clock.now() - beganMs], [200, 4000]);
  assert.equal((await call("PUT", [429, 503])).status, 503);
  assert.equal((await call("GET", Array(11).fill(429))).status, 429);
  const failure = { ok: false, status: 429, message: "429 Too Many Requests", retryAfterMs: 2000 };
  assert.deepEqual(await call("POST", [429], { retry: false }), failure);
});

test("a long Retry-After is waited for, beyond the time of one try", async (t) => {
  const [script, clock] = [[429, 429], new ManualClock()];
  const { url } = await serve(t, (_, response) => answer(response, script.shift() ?? 200, {}, { "retry-after": "32" }));
  const client = createTokenClient({ server: url }, { clock, env: {} });
  const beganMs = clock.now();
  const { status } = await clock.skipSleeps(() => client.request("PUT", "/", { signal }));
  assert.deepEqual([status, clock.now() - beganMs], [200, 64_000]);
});

for (const wait of ["the rate limiter", "a Retry-After", "a connection", "a TLS handshake"]) {
  test(`a write is not sent when the lease has lapsed during its wait for ${wait}`, async (t) => {
    let [lapsed, late] = [false, 0];
    const lapse = () => void (lapsed = true);
    const handle = (_, response) => {
      if (lapsed) late++;
      answer(response, wait === "a Retry-After" ? 429 : 200, {}, { "retry-after": "1" });
    };
    const { url, server } = await serve(t, handle, wait === "a TLS handshake" ? tls : undefined);
    const rateLimit = wait === "the rate limiter" ? { qps: 1, burst: 1 } : undefined;
    const clock = { now: () => 0, sleep: async () => lapse() };
    const client = createTokenClient(
      { server: url.replace("127.0.0.1", "localhost"), tls: { ca: tls.cert } },
      { clock, env: {}, rateLimit },
    );
    if (rateLimit) await get(client);
    if (wait === "a TLS handshake") server.on("connection", lapse);
    if (wait === "a connection") {
      t.mock.method(http.Agent.prototype, "createConnection", (...args) =>
        net.createConnection(...args).prependListener("lookup", lapse),
      );
    }
    const leading = childOf(signal, () => (lapsed ? new Error("the lease has lapsed") : undefined)).signal;
    await assert.rejects(client.request("PUT", "/", { signal: childOf(leading).signal, body: {} }), /lapsed/);
    assert.equal(late, 0);
  });
}

test("a rate limit paces calls after the burst, except those that are exempt", async (t) => {
  const clock = new ManualClock();
  const { url } = await serve(t, (_, response) => answer(response, 200, {}));
  const client = createTokenClient({ server: url }, { clock, env: {}, rateLimit: { qps: 5, burst: 2 } });
  const [beganMs, times] = [clock.now(), []];
  for (const pace of [undefined, undefined, undefined, "exempt", undefined, "spare"]) {
    await clock.skipSleeps(() => client.request("GET", "/", { signal, pace }));
    times.push(clock.now() - beganMs);
  }
  assert.deepEqual(times, [0, 0, 200, 200, 400, 800]);
});

test("hundreds of calls share 32 connections, and one that is exempt does not wait for them", async (t) => {
  const [sockets, held] = [new Set(), []];
  let holds = true;
  const { url } = await serve(t, (request, response) => {
    if (request.url === "/lease") return answer(response, 200, {});
    sockets.add(request.socket);
    return holds ? held.push(response) : answer(response, 200, {});
  });
  const client = createTokenClient({ server: url }, { env: {} });
  const calls = Array.from({ length: 200 }, () => client.request("GET", "/", { signal }));
  await until("the first calls", () => held.length === 32);
  assert.equal((await client.request("GET", "/lease", { signal, pace: "exempt" })).status, 200);
  assert.deepEqual([held.length, sockets.size], [32, 32]);
  holds = false;
  for (const response of held) answer(response, 200, {});
  assert.deepEqual(new Set((await Promise.all(calls)).map(({ status }) => status)), new Set([200]));
  assert.ok(sockets.size <= 33, "only the exempt call's connection is added");
});

test("a call ends at its timeout or its signal, even within the body", async (t) => {
  const stopping = new AbortController();
  const { url } = await serve(t, (request, response) => {
    response.write("{", () => request.url === "/abort" && stopping.abort(new Error("stopped")));
  });
  const client = createTokenClient({ server: url }, { env: {} });
  await assert.rejects(client.request("GET", "/", { signal, timeoutMs: 100 }), /no answer for 0.1s/);
  await assert.rejects(client.request("GET", "/abort", { signal: stopping.signal }), /stopped/);
});

test("after a timeout, no call waits on another connection that died with the first", async (t) => {
  const dead = new Set();
  const { url } = await serve(t, ({ socket, url: path }, response) => {
    if (!dead.has(socket)) answer(response, 200, {});
    if (path === "/last-words") dead.add(socket);
  });
  const client = createTokenClient({ server: url }, { env: {} });
  await Promise.all([1, 2, 3].map(() => client.request("GET", "/last-words", { signal })));
  await assert.rejects(client.request("GET", "/", { signal, timeoutMs: 100 }), /no answer/);
  assert.equal((await client.request("GET", "/", { signal })).status, 200);
});

test("a read on a connection that the server has closed is repeated, unless it was aborted", async (t) => {
  const [stopping, used] = [new AbortController(), new Set()];
  const { url } = await serve(t, ({ socket, url: path }, response) => {
    if (path === "/abort") stopping.abort(new Error("stopped"));
    else if (used.has(socket)) socket.destroy();
    else answer(response, 200, { connections: used.add(socket).size });
  });
  const client = createTokenClient({ server: url }, { env: {} });
  assert.deepEqual([await get(client), await get(client)], [{ connections: 1 }, { connections: 2 }]);
  await assert.rejects(client.request("GET", "/abort", { signal: stopping.signal }), /stopped/);
  await client.close();
  assert.deepEqual(await get(client), { connections: 3 });
});
