// A real Kubernetes control plane on loopback.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { connect, unlessGone } from "./api.ts";
import { startEtcd } from "./etcd.ts";
import { launch, reservePort, temporaryFolder } from "./processes.ts";
import { kubeBinaries, serversOf } from "./tools.ts";
import { until } from "./wait.ts";

export const WORKLOAD_CONTROLLERS = ["deployment", "replicaset", "statefulset", "daemonset", "job", "disruption"];

const RBAC = "rbac.authorization.k8s.io";
const START_TIMEOUT_MS = 600_000;
const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "None", userGroups: ["system:masters"] }, { level: "Metadata" }],
};

/**
 * Starts etcd and kube-apiserver; with `scheduler`, kube-scheduler; with `controllers` (true, or a list of names),
 * kube-controller-manager. `preload` is an iterable of objects to store before the API server starts.
 * `release`, such as "1.24.3", takes those three from conda-forge in place of the usual ones.
 */
export async function startPlane({
  release,
  scheduler = false,
  controllers = false,
  preload = [],
  apiServerFlags = [],
  schedulerFlags = [],
  controllerFlags = [],
} = {}) {
  const bin = await kubeBinaries();
  const servers = release ? await serversOf(release) : bin;
  const { dir, remove } = temporaryFolder("plane");
  const write = (name, content) => {
    fs.writeFileSync(path.join(dir, name), typeof content === "string" ? content : JSON.stringify(content));
    return path.join(dir, name);
  };
  // Fewer collections take a good part off the start.
  const env = { GOGC: "300", GOMEMLIMIT: "4GiB" };
  const run = (name, flags) => launch(path.join(servers, name), flags, { logFile: path.join(dir, `${name}.log`), env });

  const etcd = await startEtcd(bin, dir);
  await etcd.preload(preload);

  const [port, token] = [await reservePort(), randomUUID()];
  const server = `https://127.0.0.1:${port}`;
  const [caFile, auditFile] = [path.join(dir, "apiserver.crt"), path.join(dir, "audit.log")];
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const keyFile = write("accounts.key", privateKey.export({ type: "sec1", format: "pem" }));
  const serverFlags = [
    `--etcd-servers=${etcd.url}`,
    `--cert-dir=${dir}`,
    `--secure-port=${port}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.96.0.0/16",
    `--service-account-key-file=${keyFile}`,
    `--service-account-signing-key-file=${keyFile}`,
    "--service-account-issuer=test",
    `--token-auth-file=${write("tokens.csv", `${token},admin,admin,system:masters\n`)}`,
    "--authorization-mode=RBAC",
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    "--enable-priority-and-fairness=false",
    `--audit-policy-file=${write("audit-policy.json", AUDIT_POLICY)}`,
    `--audit-log-path=${auditFile}`,
    ...apiServerFlags,
  ];

  let apiServer = run("kube-apiserver", serverFlags);
  const untilServer = (what, probe) => until(what, () => apiServer.assertAlive() ?? probe(), START_TIMEOUT_MS);
  await untilServer("the serving certificate", () => fs.existsSync(path.join(dir, "apiserver.key")));
  const ca = fs.readFileSync(caFile, "utf8");
  const api = connect({ server, ca, token });
  const untilReady = () => untilServer("the API server", () => api.get("/readyz").catch(() => false));
  await untilReady();
  await untilServer("the default namespace", () => api.find("/api/v1/namespaces/default"));

  const writeKubeconfig = (bearer) =>
    write(`kubeconfig-${randomUUID()}`, {
      apiVersion: "v1",
      kind: "Config",
      "current-context": "test",
      clusters: [{ name: "test", cluster: { server, "certificate-authority": caFile } }],
      users: [{ name: "test", user: { token: bearer } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    });
  const kubeconfig = writeKubeconfig(token);

  const common = [`--kubeconfig=${kubeconfig}`, "--leader-elect=false", "--secure-port=0"];
  common.push("--kube-api-qps=500", "--kube-api-burst=500");
  // Until 1.22 each would also listen on a fixed, insecure port.
  if (Number(release?.split(".")[1]) <= 22) common.push("--port=0");
  const others = [];
  if (scheduler) others.push(run("kube-scheduler", [...common, ...schedulerFlags]));
  if (controllers) {
    const names = controllers === true ? [...WORKLOAD_CONTROLLERS, "persistentvolume-binder"] : controllers;
    others.push(run("kube-controller-manager", [...common, `--controllers=${names.join(",")}`, ...controllerFlags]));
  }

  /** Credentials of a ServiceAccount that exists. */
  async function serviceAccount(namespace, name) {
    const request = { spec: { expirationSeconds: 86_400 } };
    const { status } = await api.call("POST", `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`, request);
    const username = `system:serviceaccount:${namespace}:${name}`;
    return { username, token: status.token, kubeconfig: writeKubeconfig(status.token) };
  }

  /** Binds RBAC rules to a user, everywhere or in one namespace, and waits until they are in force. */
  async function grant(username, rules, namespace) {
    if (rules.length === 0) return;
    const [apiVersion, kind] = [`${RBAC}/v1`, namespace ? "Role" : "ClusterRole"];
    const metadata = { name: `test-${randomUUID()}`, namespace };
    const [roleRef, subjects] = [{ apiGroup: RBAC, kind, name: metadata.name }, [{ kind: "User", name: username }]];
    await api.create({ apiVersion, kind, metadata, rules });
    await api.create({ apiVersion, kind: `${kind}Binding`, metadata, roleRef, subjects });

    const [{ apiGroups, resources, verbs, resourceNames }] = rules;
    const [resource, subresource] = resources[0].split("/");
    const attributes = { group: apiGroups[0], resource, subresource, verb: verbs[0], name: resourceNames?.[0] };
    const spec = { user: username, resourceAttributes: { ...attributes, namespace } };
    const review = { apiVersion: "authorization.k8s.io/v1", kind: "SubjectAccessReview", spec };
    await until(`the rights of ${username}`, async () => (await api.create(review)).status.allowed);
  }

  /** A user that holds `rules` everywhere and `namespaced[NAMESPACE]` there. Asking again adds to its rights. */
  async function user(name, { rules = [], namespaced = {} } = {}) {
    const metadata = { name, namespace: "default" };
    await api.create({ apiVersion: "v1", kind: "ServiceAccount", metadata }).catch(unlessGone);
    const account = await serviceAccount("default", name);
    await grant(account.username, rules);
    for (const [namespace, own] of Object.entries(namespaced)) await grant(account.username, own, namespace);
    return account;
  }

  /** A server that is starting refuses everyone until it has read its roles, which says nothing of their rights. */
  const restarts = [];
  function metStartingServer({ requestReceivedTimestamp, responseStatus }) {
    const atMs = Date.parse(requestReceivedTimestamp);
    return responseStatus?.code === 403 && restarts.some(({ fromMs, toMs }) => fromMs <= atMs && atMs <= toMs);
  }

  /** The calls of users other than the administrator, from the audit log. */
  function calls(username) {
    const lines = fs.readFileSync(auditFile, "utf8").split("\n").slice(0, -1);
    return lines
      .map((line) => JSON.parse(line))
      .filter((event) => username === undefined || event.user.username === username)
      .filter((event) => event.verb !== "watch" || event.stage === "ResponseStarted")
      .filter((event) => !metStartingServer(event))
      .map((event) => ({ verb: event.verb, path: event.requestURI, status: event.responseStatus?.code }));
  }

  return {
    api,
    dir,
    server,
    ca,
    caFile,
    token,
    kubeconfig,
    writeKubeconfig,
    serviceAccount,
    grant,
    user,
    calls,
    forbidden: (username) => calls(username).filter((call) => call.status === 403),
    /** Stores objects straight in etcd, past validation: an old `creationTimestamp` or a `status` is kept. */
    store: etcd.store,
    /** Creates CustomResourceDefinitions, and waits until discovery lists them and they are served. */
    async install(definitions) {
      await Promise.all(definitions.map((definition) => api.create(definition)));
      for (const { spec } of definitions) {
        const root = `/apis/${spec.group}/${spec.versions.find((version) => version.served).name}`;
        const listed = async () => (await api.find(root))?.resources.some(({ name }) => name === spec.names.plural);
        const served = () => api.get(`${root}/${spec.names.plural}?limit=1`).catch(() => false);
        await until(`the ${spec.names.kind} definition`, async () => (await listed()) && served());
      }
    },
    async restartApiServer(whileDown = async () => {}) {
      await apiServer.stop();
      await whileDown();
      const fromMs = Date.now();
      apiServer = run("kube-apiserver", serverFlags);
      await untilReady();
      restarts.push({ fromMs, toMs: Date.now() });
    },
    async stop() {
      api.close();
      await Promise.all([...others, apiServer, etcd].map((program) => program.stop()));
      remove();
    },
  };
}
