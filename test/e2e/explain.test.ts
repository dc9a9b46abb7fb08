// The commands as a new user meets them: on a real control plane, with no flags and rights to read only.
import assert from "node:assert/strict";
import path from "node:path";
import { after, before, describe, test } from "node:test";
import { CLUSTER_ROLE_RULES, RULES } from "../../src/manifests/rbac.ts";
import { CAPACITY, installClusterApi, MAX_SIZE, startClusterApi } from "../fakes/clusterapi.ts";
import { runBellows, startBellows } from "../support/bellows.ts";
import { startKubelets } from "../support/kubelets.ts";
import { deployment, disruptionBudget, pod, replicaSet } from "../support/objects.ts";
import { startPlane } from "../support/plane.ts";

const FENCE = "test/scenario";
const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const READ = ["get", "list", "watch"];
const PROVIDER = "--cloud-provider=clusterapi";

let plane;
let kubelets;
let cloud;
let bellows;
let reader;

const podPath = (name) => `/api/v1/namespaces/default/pods/${name}`;
const annotate = (target, key, value) => plane.api.patch(target, { metadata: { annotations: { [key]: value } } });
const nodesOf = async (group) => (await cloud.machinesOf(group)).map(({ status }) => status?.nodeRef?.name);
const writesBy = ({ username }) =>
  plane.calls(username).filter((call) => !READ.includes(call.verb) && !call.path.includes("accessreviews"));

/** Keeps a scenario's pods on its own group, and the others' off it. */
const fenced = (name, { spec, ...workload } = {}) => ({
  name,
  cpu: "500m",
  ...workload,
  spec: {
    nodeSelector: { [FENCE]: name, ...spec?.nodeSelector },
    tolerations: [{ key: FENCE, value: name }, ...(spec?.tolerations ?? [])],
    volumes: spec?.volumes,
  },
});

const addGroup = (name, { taints = [], ...group } = {}) =>
  cloud.addGroup({
    name,
    ...group,
    labels: { [FENCE]: name },
    taints: [{ key: FENCE, value: name, effect: "NoSchedule" }, ...taints],
  });

async function recreate(name, workload) {
  await plane.api.delete(podPath(name), { gracePeriodSeconds: 0 });
  await plane.api.create(pod(fenced(name, workload)));
}

async function ask(...args) {
  const { code, stdout, stderr } = await runBellows(args, { env: { KUBECONFIG: reader.kubeconfig } });
  if (process.env.SHOW) console.log(`$ bellows ${args.join(" ")}\n${stdout}${stderr}`);
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

/** Does what the answer's `kubectl annotate` line says. */
function runRemedy(answer) {
  const [, kind, name, key, value = null] =
    /kubectl annotate (?:--namespace=default )?(pod|node)\/(\S+) ([^=\s]+)(?:=(\S+)|-)$/m.exec(answer);
  return annotate(kind === "pod" ? podPath(name) : `/api/v1/nodes/${name}`, key, value);
}

const STUCK = {
  capped: {
    group: { max: 1, size: 1 },
    arrange: async () =>
      plane.api.create(
        pod({
          ...fenced("capped", { cpu: 3 }),
          name: "first",
          labels: { app: "first" },
          nodeName: (await nodesOf("capped"))[0],
        }),
      ),
    workload: { cpu: 3 },
    says: /1\. \S+capped fits but is at its maximum of 1\.\n +Cure: raise the maximum of \S+capped/,
    cure: () => annotate(cloud.objectOf("capped"), MAX_SIZE, "2"),
  },
  giant: {
    workload: { cpu: 6 },
    says: /1\. \S+giant offers 4 CPU after DaemonSets and the pod needs 6 CPU\.\n +Cure: lower the pod's requests/,
    cure: () => recreate("giant", { cpu: 4 }),
  },
  intolerant: {
    group: { taints: [{ key: "dedicated", value: "db", effect: "NoSchedule" }] },
    says: /1\. \S+intolerant has the taint dedicated=db:NoSchedule, .*\n +Cure: give the pod a toleration for dedicated/,
    cure: () => recreate("intolerant", { spec: { tolerations: [{ key: "dedicated", value: "db" }] } }),
  },
  picky: {
    workload: { spec: { nodeSelector: { disk: "ssd" } } },
    says: /1\. \S+picky has no label disk where the pod wants .*ssd.*\n +Cure: change what the pod asks of disk/,
    cure: () => recreate("picky"),
  },
  unlucky: {
    group: { launch: "fails" },
    says: /1\. \S+unlucky is backed off for another (30|2\d)m after a failed scale-up .*\n +Cure: /,
    cure: () =>
      cloud.addGroup({
        name: "another",
        labels: { [FENCE]: "unlucky" },
        taints: [{ key: FENCE, value: "unlucky", effect: "NoSchedule" }],
      }),
  },
};

/** Each has a second node, too busy to go, with room for the pod of the first. */
const HELD = {
  pinned: {
    workload: { annotations: { [SAFE_TO_EVICT]: "false" } },
    says: /Pod default\/pinned is annotated \S+safe-to-evict=false\.\nCure: remove the annotation/,
    cure: runRemedy,
  },
  bare: {
    bare: true,
    says: /Pod default\/bare has no controller to recreate it\.\nCure: annotate the pod/,
    cure: runRemedy,
  },
  scratch: {
    workload: { spec: { volumes: [{ name: "cache", emptyDir: {} }] } },
    says: /Pod default\/scratch would lose its local volume cache\.\nCure: annotate the pod with \S+local-volumes=cache/,
    cure: () => annotate(podPath("scratch"), `${SAFE_TO_EVICT}-local-volumes`, "cache"),
  },
  budgeted: {
    arrange: () => plane.api.create(disruptionBudget({ name: "budgeted", minAvailable: 1 })),
    says: /Pod default\/budgeted is protected by PodDisruptionBudget default\/budgeted.*\nCure: add healthy replicas, or loosen/,
    cure: () => plane.api.patch(disruptionBudget({ name: "budgeted" }), { spec: { minAvailable: 0 } }),
  },
  exempt: {
    arrange: (node) => annotate(`/api/v1/nodes/${node}`, DISABLED, "true"),
    says: /It is annotated \S+scale-down-disabled=true\.\nCure: remove the annotation/,
    cure: runRemedy,
  },
};

before(async () => {
  plane = await startPlane({ scheduler: true, controllers: ["replicaset", "disruption"] });
  kubelets = await startKubelets(plane);
  await installClusterApi(plane);
  cloud = await startClusterApi(plane, { kubelets });
  for (const [name, { group }] of Object.entries(STUCK)) await addGroup(name, group);
  for (const name of Object.keys(HELD)) await addGroup(name, { size: 2 });
  await cloud.settle();
  cloud.run();

  for (const [name, { workload, arrange }] of Object.entries(STUCK)) {
    await arrange?.();
    await plane.api.create(pod(fenced(name, workload)));
  }
  for (const [name, held] of Object.entries(HELD)) {
    const [node, busy] = await nodesOf(name);
    held.node = node;
    await plane.api.create(pod({ ...fenced(name, { cpu: 3 }), name: `${name}-neighbour`, nodeName: busy }));
    await plane.api.create(pod({ ...fenced(name, held.workload), nodeName: node }));
    if (!held.bare) await plane.api.create(replicaSet(fenced(name, held.workload)));
    await held.arrange?.(node);
  }
  const rules = [...CLUSTER_ROLE_RULES, ...RULES.clusterApi]
    .map((rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => READ.includes(verb)) }))
    .filter(({ verbs }) => verbs.length > 0);
  reader = await plane.user("reader", { rules });
});

after(async () => {
  await bellows?.stop();
  await cloud?.stop();
  kubelets?.stop();
  await plane?.stop();
});

test("a dry run under a read-only role says once what it would do, and where another autoscaler differs", async (t) => {
  await addGroup("spare", { size: 1 });
  const dry = await startBellows(plane, { flags: [PROVIDER, "--dry-run"], user: reader, wait: false });
  t.after(() => dry.stop());
  const logs = (pattern) => dry.until(String(pattern), () => pattern.test(dry.log()));
  await logs(/Would grow \S+unlucky from 0 to 1 for pod default\/unlucky/);
  await logs(/Would remove \S+ of \S+spare because it is empty/);
  assert.deepEqual([await cloud.target("unlucky"), await cloud.target("spare")], [0, 1]);

  await Promise.all([cloud.resize("spare", 0), cloud.resize("giant", 1)]);
  await logs(/Agrees: \S+ is going/);
  await logs(/Differs: \S+giant grew from 0 to 1, at \$0\.204 an hour/);
  await dry.stop("SIGTERM");
  if (process.env.SHOW) console.log(dry.log());

  assert.equal(dry.log().match(/Would grow/g).length, 1);
  assert.match(dry.log(), /The dry run would have taken \d+ actions/);
  assert.doesNotMatch(dry.log(), / (WARN|ERROR) /);
  assert.deepEqual([...writesBy(reader), ...dry.forbidden()], []);
  assert.equal(await dry.status(), "");
});

describe("beside a running Bellows", () => {
  before(async () => {
    bellows = await startBellows(plane, {
      flags: [
        PROVIDER,
        "--debugging-snapshot-enabled",
        "--leader-elect=false",
        "--initial-node-group-backoff-duration=30m",
      ],
    });
    await bellows.until("the failed group to be backed off", async () =>
      /status: "?Backoff/.test(await bellows.status()),
    );
    await bellows.until(
      "the empty groups to settle",
      async () => (await cloud.target("giant")) + (await cloud.target("unlucky")) === 0,
    );
  });

  test("explain lists five kinds of stuck pod and five kinds of held node", async () => {
    const text = await ask("explain");
    assert.match(text, /^5 pods stuck, and 5 nodes held, at \$1\.02 an hour/);
    assert.equal(text.match(/^ +Cure: /gm).length, 10);
    assert.match(text, /Groups: +as the running Bellows published them/);
  });

  test("a snapshot, saved or served, plans as the cluster does", async () => {
    const file = path.join(plane.dir, "snapshot.jsonl");
    await ask("snapshot", file);
    const input = await (await fetch(`${bellows.url}/snapshotz`)).text();
    const answers = await Promise.all([
      ask("plan", "-o", "json"),
      ask("plan", "-o", "json", "--from", file),
      runBellows(["plan", "-o", "json", "--from=-"], { input }).then(({ stdout }) => stdout),
    ]);
    const [live, ...copies] = answers
      .map((text) => JSON.parse(text))
      .map(({ groups, bill }) => ({ groups, nodes: bill.settled.nodes }));
    assert.deepEqual(copies, [live, live]);
  });

  test("cost, a workload's name, completion and the cluster's classes work with kubectl's flags", async () => {
    const metadata = { name: "low" };
    await plane.api.create({ apiVersion: "scheduling.k8s.io/v1", kind: "PriorityClass", metadata, value: -20 });
    const input = JSON.stringify(deployment(fenced("giant", { replicas: 3 }))).replace(
      '"containers"',
      '"priorityClassName":"low",$&',
    );
    const [cost, workload, names, added] = await Promise.all([
      ask("-n", "default", "cost", "-ojson").then(JSON.parse),
      ask("explain", "-n", "default", "rs/pinned"),
      ask("__complete", "explain", "rs", "p"),
      runBellows(["plan", "--add=-", "-ojson", `--kubeconfig=${plane.kubeconfig}`], { input }),
    ]);
    const { bill, remaining } = JSON.parse(added.stdout);
    assert.equal(cost.total.perHour, Number(bill.now.perHour.toFixed(6)));
    assert.ok(cost.rows.some(({ name, perHour }) => name === "default/replicaset/pinned" && perHour > 0));
    assert.match(
      workload,
      /^ReplicaSet default\/pinned has 1 pod on nodes[^]*pod not safe to evict[^]*running Bellows/,
    );
    assert.equal(names, "pinned\n:4\n");
    assert.equal(remaining.pods.find(({ id }) => id === "expendable").names.length, 3);
  });

  test("doctor checks rights, the provider and the templates", async () => {
    await annotate(cloud.objectOf("capped"), `${CAPACITY}/memory`, "32Gi");
    const [own, lacking] = await Promise.all([
      ask("doctor", PROVIDER),
      runBellows([
        "doctor",
        `--kubeconfig=${plane.kubeconfig}`,
        "--service-account=default/reader",
        "--nominate-nodes",
      ]),
    ]);
    assert.match(own, /ok +This account can read all/);
    assert.match(own, /ok +This command reads 11 groups from clusterapi/);
    assert.match(own, /warning +\S+capped declares 32Gi memory and its nodes offer 16Gi memory.*\n +Fix: declare 16Gi/);
    assert.equal(lacking.code, 1);
    assert.match(lacking.stdout, /warning +.* cannot update pods\/status, so no pod is nominated/);
    assert.match(
      lacking.stdout,
      /problem +Service account default\/reader cannot create pods\/eviction, so no node is drained/,
    );
  });

  describe("each answer names the true cause, and its cure works", { concurrency: true }, () => {
    for (const [name, { says, cure }] of Object.entries(STUCK)) {
      test(`for the ${name} pod`, async () => {
        assert.match(await ask("explain", `pod/default/${name}`), says);
        await cure();
        await bellows.until(`${name} to run`, () => kubelets.running(name).length === 1);
      });
    }
    for (const [name, held] of Object.entries(HELD)) {
      test(`for the node of the ${name} pod`, async () => {
        const answer = await ask("explain", `node/${held.node}`);
        assert.match(answer, held.says);
        await held.cure(answer);
        await bellows.until(`${held.node} to go`, async () => !(await plane.api.find(`/api/v1/nodes/${held.node}`)));
      });
    }
  });

  test("no command has written anything", () => assert.deepEqual(writesBy(reader), []));
});
