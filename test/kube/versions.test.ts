import assert from "node:assert/strict";
import { test } from "node:test";
import { createTokenClient } from "../../src/kube/client.ts";
import { KubeCluster } from "../../src/kube/cluster.ts";
import { projectObject } from "../../src/kube/project/resources.ts";
import { checkRelease } from "../../src/kube/versions.ts";
import { systemClock } from "../../src/ports/clock.ts";
import { silentLog } from "../../src/ports/log.ts";
import { disruptionBudget } from "../support/objects.ts";
import { until } from "../support/wait.ts";
import { answer, serve } from "./loopback.ts";

test("a release before 1.20 is refused, and one that is not told is not", async (t) => {
  const check = async (gitVersion) => {
    const { url } = await serve(t, (_, response) => answer(response, gitVersion ? 200 : 403, { gitVersion }));
    return checkRelease(createTokenClient({ server: url }, { env: {} }), t.signal);
  };
  await assert.rejects(check("v1.19.16-eks-1"), {
    name: "InputError",
    message: /v1.19.16-eks-1, and Bellows needs 1.20/,
  });
  await assert.rejects(check("v1.9.0"), /needs 1.20/);
  assert.deepEqual(
    [await check("v1.20.0"), await check("v1.100.1+k3s1"), await check(undefined)],
    [20, 100, undefined],
  );
});

test("a budget's empty selector matches every pod in policy/v1, and none in v1beta1", () => {
  const selectorOf = (apiVersion, selector) =>
    projectObject({ ...disruptionBudget({ name: "all", selector }), apiVersion }).fact.selector;
  assert.deepEqual([selectorOf("policy/v1", {}), selectorOf("policy/v1beta1", {})], [[], undefined]);
  assert.equal(selectorOf("policy/v1beta1", { matchLabels: { app: "web" } }).length, 1);
});

test("ProvisioningRequests are read and answered in the version that is served, also after an upgrade", async (t) => {
  let version = "v1beta1";
  const [watches, writes] = [[], []];
  const spec = {
    provisioningClassName: "check-capacity.autoscaling.x-k8s.io",
    podSets: [{ podTemplateRef: { name: "t" }, count: 1 }],
  };
  const object = () => ({ metadata: { name: version, namespace: "default", uid: "u" }, spec });
  const { url } = await serve(t, ({ method, url: route }, response) => {
    const [, asked, tail] = /^\/apis\/autoscaling.x-k8s.io\/(\w+)(.*)/.exec(route) ?? [];
    if (asked && asked !== version) return answer(response, 404, {});
    if (tail === "") return answer(response, 200, { resources: [{ name: "provisioningrequests" }] });
    if (route.includes("watch=1")) return watches.push(response) && response.flushHeaders();
    if (method === "PUT") writes.push(asked);
    const items = asked ? [object()] : [];
    return answer(response, 200, route.includes("?") ? { metadata: { resourceVersion: "1" }, items } : object());
  });
  const [client, stopping] = [createTokenClient({ server: url }, { env: {} }), new AbortController()];
  t.after(() => stopping.abort());
  const options = { namespace: "kube-system", statusName: "status", optionalKinds: ["provisioningrequests"] };
  const cluster = new KubeCluster({ ...options, client, log: silentLog, clock: systemClock });
  await cluster.start(stopping.signal);
  for (version of ["v1beta1", "v1"]) {
    for (const watch of watches.splice(0)) watch.end();
    const request = await until(version, () => cluster.state.get("provisioningrequests", `default/${version}`));
    await cluster.setConditions("provisioningrequests", request, [{ type: "Accepted", holds: true }], stopping.signal);
    await until("the watch", () => watches.length > 0);
  }
  assert.deepEqual(writes, ["v1beta1", "v1"]);
});

test("pod groups are watched only where they are served, and a missing right is a warning", async (t) => {
  const follow = async (served, status = 200) => {
    const [asked, warnings] = [new Set(), []];
    const { url } = await serve(t, ({ url: route }, response) => {
      const [, version, kind] = /^\/apis\/scheduling.k8s.io\/(\w+)\/?(\w*)/.exec(route) ?? [];
      if (kind === "") return answer(response, 200, { resources: served[version]?.map((name) => ({ name })) });
      if (kind) asked.add(`${version}/${kind}`);
      if (route.includes("watch=1")) return response.flushHeaders();
      return answer(response, kind ? status : 200, { metadata: { resourceVersion: "1" }, items: [] });
    });
    const [client, stopping] = [createTokenClient({ server: url }, { env: {} }), new AbortController()];
    const log = { ...silentLog, warn: (message) => warnings.push(message.split(";")[0]) };
    const cluster = new KubeCluster({ namespace: "kube-system", statusName: "s", client, log, clock: systemClock });
    await cluster.start(stopping.signal).finally(() => stopping.abort());
    return [...asked, ...warnings];
  };
  const both = ["podgroups", "workloads"];
  assert.deepEqual(await follow({ v1alpha1: ["priorityclasses"] }), []);
  assert.deepEqual(await follow({ v1alpha1: ["workloads"] }), ["v1alpha1/workloads"]);
  assert.deepEqual(await follow({ v1alpha2: both }), ["v1alpha2/podgroups"]);
  assert.deepEqual(await follow({ v1beta1: both, v1alpha3: both }), ["v1beta1/podgroups"]);
  assert.deepEqual(await follow({ v1beta1: both }, 403), ["v1beta1/podgroups", "Not allowed to list podgroups"]);
});

test("a kind that was guessed at while discovery failed is dropped once discovery says that it is not served", async (t) => {
  let discoveryWorks = false;
  const { url } = await serve(t, ({ url: route }, response) => {
    const [, kind] = /^\/apis\/scheduling.k8s.io\/\w+\/?(\w*)/.exec(route) ?? [];
    if (kind === "") return answer(response, discoveryWorks ? 404 : 400, {});
    if (route.includes("watch=1")) return response.flushHeaders();
    return answer(response, kind ? 403 : 200, { metadata: { resourceVersion: "1" }, items: [] });
  });
  const [client, stopping] = [createTokenClient({ server: url }, { env: {} }), new AbortController()];
  t.after(() => stopping.abort());
  const options = { namespace: "kube-system", statusName: "s", client, log: silentLog, clock: systemClock };
  const cluster = new KubeCluster(options);
  await cluster.start(stopping.signal);
  assert.ok(cluster.state.unread.has("podgroups"));
  discoveryWorks = true;
  await until("no kind to be unread", () => cluster.state.unread.size === 0, 8000);
});
