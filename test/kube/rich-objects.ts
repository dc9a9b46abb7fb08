// A pod and a node that use every field that Bellows reads, and that the API server accepts.
import { node } from "../support/objects.ts";

const container = (name, requests, more = {}) => ({ name, image: "app:1", resources: { requests }, ...more });
const selector = {
  matchLabels: { app: "web" },
  matchExpressions: [{ key: "tier", operator: "NotIn", values: ["", "b"] }],
};
const nodeTerm = {
  matchExpressions: [{ key: "cores", operator: "Gt", values: ["3"] }],
  matchFields: [{ key: "metadata.name", operator: "NotIn", values: ["n9"] }],
};
const podTerm = { labelSelector: selector, topologyKey: "zone", matchLabelKeys: ["revision"] };
const podAffinity = (term) => ({
  requiredDuringSchedulingIgnoredDuringExecution: [term],
  preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 7, podAffinityTerm: { ...podTerm, namespaces: ["a"] } }],
});
const claimTemplate = { spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } } };
const diskURI = "https://disks.invalid/vhds/d.vhd";

export const SECRET = "hunter2-in-the-environment";

export const richTemplate = {
  metadata: {
    labels: { app: "rich", revision: "r1", empty: "" },
    annotations: {
      "cluster-autoscaler.kubernetes.io/safe-to-evict": "on-completion",
      "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "cache",
      "cluster-autoscaler.kubernetes.io/pod-scale-up-delay": "90s",
      "autoscaling.x-k8s.io/consume-provisioning-request": "größe-✓",
    },
  },
  spec: {
    schedulerName: "other",
    hostNetwork: true,
    terminationGracePeriodSeconds: 86_400,
    nodeSelector: { pool: "a", disk: "ssd" },
    resources: { limits: { memory: "8Gi", cpu: "6" } },
    initContainers: [
      container("sidecar", { cpu: "100m" }, { restartPolicy: "Always", ports: [{ containerPort: 9000 }] }),
      container("setup", { cpu: "2" }),
    ],
    containers: [
      container("app", undefined, {
        command: [SECRET],
        env: [{ name: "PASSWORD", value: SECRET }],
        resources: { limits: { cpu: "1500m", "nvidia.com/gpu": "1", "ephemeral-storage": "1e9" } },
        ports: [{ containerPort: 53, hostPort: 53, protocol: "UDP", hostIP: "10.0.0.1" }],
      }),
    ],
    affinity: {
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [nodeTerm, {}] },
        preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 3, preference: nodeTerm }],
      },
      podAffinity: podAffinity({ ...podTerm, namespaceSelector: {} }),
      podAntiAffinity: podAffinity({ labelSelector: {}, topologyKey: "host", mismatchLabelKeys: ["revision"] }),
    },
    tolerations: [{ operator: "Exists" }, { key: "gpu", value: "yes", effect: "NoSchedule" }],
    topologySpreadConstraints: [
      { ...podTerm, maxSkew: 2, minDomains: 3, whenUnsatisfiable: "DoNotSchedule", nodeTaintsPolicy: "Honor" },
      { topologyKey: "host", maxSkew: 1, whenUnsatisfiable: "ScheduleAnyway", nodeAffinityPolicy: "Ignore" },
    ],
    resourceClaims: [
      { name: "shared", resourceClaimName: "fabric" },
      { name: "own", resourceClaimTemplateName: "gpu" },
    ],
    volumes: [
      { name: "logs", hostPath: { path: "/var/log" } },
      { name: "cache", emptyDir: {} },
      { name: "shm", emptyDir: { medium: "Memory" } },
      { name: "data", persistentVolumeClaim: { claimName: "data" } },
      { name: "scratch", ephemeral: { volumeClaimTemplate: claimTemplate } },
      { name: "ebs", awsElasticBlockStore: { volumeID: "vol-1", readOnly: true } },
      { name: "pd", gcePersistentDisk: { pdName: "pd-1", readOnly: true } },
      { name: "azure", azureDisk: { diskName: "d", diskURI, readOnly: true } },
      { name: "iscsi", iscsi: { targetPortal: "10.0.0.2", iqn: "iqn.2001-04.example.a:b", lun: 1, readOnly: true } },
      { name: "rbd", rbd: { monitors: ["10.0.0.3"], image: "i", pool: "p", readOnly: true } },
    ],
  },
};

export const richPod = (name, spec = {}, metadata = {}) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { ...richTemplate.metadata, name, namespace: "default", ...metadata },
  spec: { ...richTemplate.spec, ...spec },
});

const containerStatus = (name, more) => ({ name, image: "app:1", imageID: "", ready: true, restartCount: 0, ...more });

export const richStatus = {
  phase: "Running",
  conditions: [{ type: "Ready", status: "True" }],
  resourceClaimStatuses: [{ name: "own", resourceClaimName: "own-x7" }],
  containerStatuses: [containerStatus("app", { resources: { requests: { "ephemeral-storage": "3e9" } } })],
  initContainerStatuses: [
    containerStatus("sidecar", { resources: { requests: {} }, allocatedResources: { "ephemeral-storage": "1e9" } }),
  ],
};

export function richNode(name, providerID) {
  const base = node({
    name,
    providerID,
    resources: { "nvidia.com/gpu": "8" },
    allocatable: { cpu: "3920m" },
    annotations: { "cluster.x-k8s.io/machine": name, "example.com/noise": "x" },
    taints: [{ key: "gpu", value: "yes", effect: "NoExecute" }],
  });
  const addresses = [{ type: "InternalIP", address: "10.0.0.7" }];
  return { ...base, spec: { ...base.spec, unschedulable: true }, status: { ...base.status, addresses } };
}
