// One Bellows scales and is killed, while a dry run with no right to write records it too.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { gunzipSync, constants as zlib } from "node:zlib";
import { CLUSTER_ROLE_RULES, RULES } from "../../src/manifests/rbac.ts";
import { installClusterApi, startClusterApi } from "../fakes/clusterapi.ts";
import { readAll } from "../history/support.ts";
import { BRISK_TIMERS, runBellows, startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { replicaSet } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";

const FLAGS = ["--cloud-provider=clusterapi", "--leader-elect-retry-period=500ms", ...BRISK_TIMERS];
const READ = ["get", "list", "watch"];
const SECRET = "the-password";

test("a node's story is told after its removal and a kill: from a directory, a route and the ConfigMap", async (t) => {
  const plane = await startPlane({ scheduler: true, controllers: true });
  const kubelets = await startKubelets(plane);
  await installClusterApi(plane);
  const cloud = await startClusterApi(plane, { kubelets });
  const started = [];
  t.after(async () => {
    await Promise.all(started.map((bellows) => bellows.stop()));
    await cloud.stop();
    kubelets.stop();
    await plane.stop();
  });
  await cloud.addGroup({ name: "pool" });
  cloud.run();
  const start = async (flags, options) => {
    started.push(await startBellows(plane, { flags: [...FLAGS, ...flags], ...options }));
    return started.at(-1);
  };
  const rules = [...CLUSTER_ROLE_RULES, ...RULES.clusterApi, { apiGroups: [""], resources: ["configmaps"] }];
  const reader = await plane.user("reader", { rules: rules.map((rule) => ({ ...rule, verbs: READ })) });
  async function explain(...args) {
    const { code, stdout, stderr } = await runBellows(["explain", ...args], { env: { KUBECONFIG: reader.kubeconfig } });
    if (process.env.SHOW) console.log(`$ bellows explain ${args.join(" ")}\n${stdout}${stderr}`);
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  }

  const [own, seen] = [path.join(plane.dir, "own"), path.join(plane.dir, "seen")];
  const onlooker = await start(["--dry-run", `--history-dir=${seen}`], { user: reader, wait: false });
  const first = await start([`--history-dir=${own}`]);
  const untilRecorded = (directory, kind, count = 1) =>
    onlooker.until(`${kind} in ${directory}`, () =>
      readAll(directory).then(
        ({ of }) => of(kind).length >= count,
        () => undefined,
      ),
    );
  await untilRecorded(seen, "sample");
  const running = (app) => first.until(`${app} to run`, () => kubelets.running(app).length === 1);

  // Each needs a node of its own, until a smaller pod holds the first one in place of the large.
  const large = await plane.api.create(replicaSet({ name: "large", replicas: 1, cpu: 3.5 }));
  await running("large");
  await untilRecorded(seen, "joined");
  const web = replicaSet({ name: "web", replicas: 1, cpu: 1 });
  web.spec.template.spec.containers[0].env = [{ name: "PASSWORD", value: SECRET }];
  await plane.api.create(web);
  await running("web");
  await untilRecorded(seen, "joined", 2);
  const [{ metadata, spec }] = kubelets.running("web");
  const [podName, node] = [metadata.name, spec.nodeName];
  const annotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" };
  const { nodeName } = kubelets.running("large")[0].spec;
  await plane.api.create(replicaSet({ name: "anchor", replicas: 1, cpu: "100m", annotations, spec: { nodeName } }));
  await running("anchor");
  await plane.api.patch(`/apis/apps/v1/namespaces/default/replicasets/${large.metadata.name}`, {
    spec: { replicas: 0 },
  });

  for (const directory of [own, seen]) for (const kind of ["moved", "gone"]) await untilRecorded(directory, kind);
  await untilRecorded(own, "removed");
  const expected = [
    new RegExp(`Node ${node} left the cluster at \\d{4}-`),
    /Bellows removed it, because it is underused and its pods fit elsewhere\. That saves \$0\.\d+ an hour/,
    new RegExp(`Bought by Bellows, which grew \\S+pool from 1 to 2 for pod default/${podName}, at \\$`),
    new RegExp(`1 pod was evicted by Bellows\\.\\n +- default/${podName} moved to ${nodeName}, as default/web-`),
  ];
  const assertWhole = (text) => expected.forEach((pattern) => assert.match(text, pattern));
  await first.until("the ConfigMap to have the removal", async () =>
    expected[0].test(await explain(`node/${node}`).catch(String)),
  );
  await first.stop("SIGKILL");

  assertWhole(await explain(`node/${node}`, `--history-dir=${own}`));
  const { story } = JSON.parse(await explain("pod", podName, "-n", "default", `--history-dir=${own}`, "-o", "json"));
  assert.match(
    story.entries.map(({ kind }) => kind).join(" "),
    /^created ordered( waiting)+ bound started evicted .*gone/,
  );

  const witnessed = await explain(`node/${node}`, `--history-dir=${seen}`);
  assert.match(witnessed, /Bought by something other than Bellows, which grew \S+pool from 1 to 2/);
  assert.match(witnessed, new RegExp(`evicted in a drain that was not Bellows's\\.\\n +- default/${podName} moved to`));
  assert.deepEqual(
    plane.calls(reader.username).filter(({ verb, path }) => !READ.includes(verb) && !/accessreviews/.test(path)),
    [],
  );

  // This one has no usable directory, so all that it knows comes from the ConfigMap. It scales all the same.
  const blocked = path.join(plane.kubeconfig, "history");
  const second = await start(["--debugging-snapshot-enabled", `--history-dir=${blocked}`]);
  await plane.api.create(replicaSet({ name: "late", replicas: 1, cpu: 3.5 }));
  await second.until("late to run", () => kubelets.running("late").length === 1);
  await second.until("the warning", () => /The history cannot be written to .*ENOTDIR/.test(second.log()));
  assertWhole(await explain(`node/${node}`, `--history-url=${second.url}`));
  assertWhole(await explain(`node/${node}`));

  const files = [own, seen].flatMap((directory) => fs.readdirSync(directory).map((name) => path.join(directory, name)));
  const text = files.map((file) => gunzipSync(fs.readFileSync(file), { finishFlush: zlib.Z_SYNC_FLUSH })).join("");
  for (const secret of [SECRET, first.user.token, reader.token, plane.dir]) assert.ok(!text.includes(secret));
  assert.deepEqual([...first.forbidden(), ...second.forbidden()], []);
  await onlooker.stop("SIGTERM");
  assert.equal((await readAll(seen)).records.at(-1).kind, "stopped");
});
