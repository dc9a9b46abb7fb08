import assert from "node:assert/strict";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { after, test } from "node:test";
import { stringify } from "yaml";
import { inCluster } from "../../src/kube/auth/server.ts";
import { createClient, createTokenClient, KubeClient } from "../../src/kube/client.ts";
import { proxyFor } from "../../src/kube/transport.ts";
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
  assert.equal((await call("GET", Array(9).fill(429))).status, 429);
  const failure = { ok: false, status: 429, message: "429 Too Many Requests", retryAfterMs: 2000 };
  assert.deepEqual(await call("POST", [429], { retry: false }), failure);
});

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
