// The benchmarks' inputs. A workload is `{ name, cores, gib, replicas, spec }`, and a seed always gives the same ones.
import { podTemplate } from "../test/support/objects.ts";

export const GPU = "nvidia.com/gpu";
export const ZONE = "topology.kubernetes.io/zone";

export const range = (length) => Array.from({ length }, (_, i) => i);
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const round = (value, digits = 2) => Number(value.toFixed(digits));

/** Returns a function that picks one of its choices. */
export function picker(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) >>> 0;
  return (choices) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return choices[Math.floor((state / 2 ** 32) * choices.length)];
  };
}

/** Dollars an hour. It is linear in size, so an autoscaler that knows no prices is at no disadvantage. */
export const price = ({ cores, gib, gpu = 0 }) => 0.033 * cores + 0.0045 * gib + gpu;

export const priceOfAll = (workloads) => sum(workloads.map((workload) => workload.replicas * price(workload)));

/** Compute, general and memory machines in four sizes. */
export const catalogue = () =>
  Object.entries({ c: 2, m: 4, r: 8 }).flatMap(([family, gibPerCore]) =>
    [4, 8, 16, 32].map((cores) => ({ name: `${family}${cores}`, cores, gib: cores * gibPerCore, size: 0, max: 500 })),
  );

export const AGENT = { name: "agent", cores: 0.2, gib: 0.25 };
/** The same DaemonSet as clusters really run it: on every node, and ahead of other pods. */
export const CRITICAL_AGENT = {
  ...AGENT,
  spec: { priorityClassName: "system-node-critical", tolerations: [{ operator: "Exists" }] },
};

export function services(seed, count) {
  const pick = picker(seed);
  return range(count).map((i) => {
    const cores = pick([0.25, 0.5, 0.5, 1, 1, 1.5, 2, 3, 5, 7]);
    const gib = cores * pick([1, 2, 2, 4, 4, 6, 8, 12]);
    return { name: `svc${i}`, replicas: pick([2, 3, 5, 8, 13, 21]), cores, gib };
  });
}

/** A workload as test/support/objects.ts takes it. */
export const withQuantities = (workload) => ({
  ...workload,
  cpu: `${Math.round(workload.cores * 1000)}m`,
  memory: `${Math.round(workload.gib * 1024)}Mi`,
});

export const onePerHost = (app) => ({
  affinity: {
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        { labelSelector: { matchLabels: { app } }, topologyKey: "kubernetes.io/hostname" },
      ],
    },
  },
});

export const overZones = (app) => ({
  topologySpreadConstraints: [
    { maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: "DoNotSchedule", labelSelector: { matchLabels: { app } } },
  ],
});

const SINCE = new Date(Date.now() - 3_600_000).toISOString();
const ENVIRONMENT = range(12).map((i) => ({ name: `SETTING_${i}`, value: `the-value-of-setting-${i}` }));
const MANAGED_ENTRIES = ENVIRONMENT.map(({ name }) => [
  `k:{"name":"${name}"}`,
  { ".": {}, "f:name": {}, "f:value": {} },
]);
const MANAGED_FIELDS = [
  {
    manager: "kube-controller-manager",
    operation: "Update",
    apiVersion: "v1",
    time: SINCE,
    fieldsType: "FieldsV1",
    fieldsV1: {
      "f:spec": { "f:containers": { 'k:{"name":"app"}': { "f:env": Object.fromEntries(MANAGED_ENTRIES) } } },
    },
  },
];
const TOLERATIONS = ["not-ready", "unreachable"].map((state) => ({
  key: `node.kubernetes.io/${state}`,
  operator: "Exists",
  effect: "NoExecute",
  tolerationSeconds: 300,
}));
const CONTAINER_STATUS = {
  name: "app",
  ready: true,
  started: true,
  restartCount: 0,
  image: "app:1",
  imageID: `app@sha256:${"5".repeat(64)}`,
  containerID: `containerd://${"7".repeat(64)}`,
  state: { running: { startedAt: SINCE } },
};
const condition = (type, status = "True", reason) => ({ type, status, reason, lastTransitionTime: SINCE });

export const STATUSES = {
  untried: { phase: "Pending" },
  unschedulable: { phase: "Pending", conditions: [condition("PodScheduled", "False", "Unschedulable")] },
  bound: { phase: "Pending", conditions: [condition("PodScheduled")] },
  running: {
    phase: "Running",
    startTime: SINCE,
    qosClass: "Burstable",
    conditions: ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"].map((type) =>
      condition(type),
    ),
    containerStatuses: [CONTAINER_STATUS],
  },
};

/** Makes a workload's pods as a controller and a kubelet leave them: mostly fields of no use to an autoscaler. */
export function podMaker(workload) {
  const template = podTemplate(withQuantities(workload));
  const readinessProbe = { httpGet: { path: "/ready", port: 8080 } };
  const containers = [{ ...template.spec.containers[0], env: ENVIRONMENT, readinessProbe }];
  const { name } = workload;
  const metadata = {
    namespace: "default",
    labels: template.metadata.labels,
    creationTimestamp: SINCE,
    ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name, uid: `uid-${name}`, controller: true }],
    managedFields: MANAGED_FIELDS,
  };
  return (index, nodeName, status = nodeName ? STATUSES.running : STATUSES.unschedulable) => ({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: `${name}-${index}`, ...metadata },
    spec: { ...template.spec, containers, tolerations: TOLERATIONS, nodeName },
    status,
  });
}
