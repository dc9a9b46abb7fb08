// Kubernetes API objects from short forms.

/** Pods with this label run but never become ready. */
export const UNREADY_LABEL = "test/unready";

export const namespace = (name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

export const configMap = (name, data, namespace = "kube-system") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace },
  data,
});

/** A ready node. `resources` are quantities by name, over 4 CPUs, 16Gi and 110 pods. */
export function node({ name, providerID, resources, allocatable, labels, annotations, taints, ageMs = 0 }) {
  const since = new Date(Date.now() - ageMs).toISOString();
  const capacity = { cpu: "4", memory: "16Gi", pods: "110", ...resources };
  const defaults = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" };
  const ready = { type: "Ready", status: "True", reason: "KubeletReady" };
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: { name, creationTimestamp: since, annotations, labels: { ...defaults, ...labels } },
    spec: { providerID, taints },
    status: {
      capacity,
      allocatable: { ...capacity, ...allocatable },
      conditions: [{ ...ready, lastHeartbeatTime: since, lastTransitionTime: since }],
    },
  };
}

/** `extended` are further resources by name; `spec` is merged into the pod's. Pods get the label `app: NAME`. */
export function podTemplate({ name, cpu, memory, extended, ports, labels, annotations, spec, ready = true }) {
  const resources = { requests: { cpu: cpu?.toString(), memory, ...extended }, limits: extended };
  return {
    metadata: { labels: { app: name, ...(!ready && { [UNREADY_LABEL]: "true" }), ...labels }, annotations },
    spec: { containers: [{ name: "app", image: "app:1", ports, resources }], ...spec },
  };
}

/** A bare pod. With `labels: { app: NAME }`, the ReplicaSet of that name adopts it. */
export function pod({ namespace = "default", nodeName, ...workload }) {
  const { metadata, spec } = podTemplate(workload);
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { ...metadata, name: workload.name, namespace },
    spec: { nodeName, ...spec },
  };
}

const controller =
  (kind) =>
  ({ namespace = "default", replicas = 1, ...workload }) => ({
    apiVersion: "apps/v1",
    kind,
    metadata: { name: workload.name, namespace },
    spec: {
      ...(kind !== "DaemonSet" && { replicas }),
      selector: { matchLabels: { app: workload.name } },
      template: podTemplate(workload),
    },
  });

export const replicaSet = controller("ReplicaSet");
export const deployment = controller("Deployment");
export const statefulSet = controller("StatefulSet");
export const daemonSet = controller("DaemonSet");

/** A budget for the pods of the workload `name`: give `minAvailable` or `maxUnavailable`. */
export const disruptionBudget = ({ name, namespace = "default", ...bounds }) => ({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { name, namespace },
  spec: { selector: { matchLabels: { app: name } }, ...bounds },
});

const ANYTHING = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

export const customResourceDefinition = ({ group, version, kind, plural, subresources, schema = ANYTHING }) => {
  plural ??= `${kind.toLowerCase()}s`;
  const annotations = group.endsWith(".k8s.io") ? { "api-approved.kubernetes.io": "unapproved, for tests" } : {};
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}`, annotations },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, subresources, schema: { openAPIV3Schema: schema } }],
    },
  };
};

export const ownedBy = ({ apiVersion, kind, metadata }) => [
  { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true },
];

export const rule = (apiGroup, resources, verbs, resourceNames) => ({
  apiGroups: [apiGroup],
  resources,
  verbs,
  resourceNames,
});
