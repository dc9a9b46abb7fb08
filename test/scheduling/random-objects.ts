// Seeded API objects that use every scheduling rule. Values come from small sets, so that rules collide.
import { HOSTNAME_LABEL as HOST, ZONE_LABEL as ZONE } from "../../src/model/labels.ts";
import { Random } from "../../src/model/random.ts";
import { node } from "../support/objects.ts";

const STORAGE = "storage.k8s.io/v1";
const [DISK, TRACKED, GCE] = ["disk.example.com", "tracked.example.com", "pd.csi.storage.gke.io"];
const ZONES = ["a", "b", "c"];
const NODE_COUNT = 8;

const object = (apiVersion, kind, metadata, rest = {}) => ({ apiVersion, kind, metadata, ...rest });
const expression = (key, operator, ...values) => ({ key, operator, ...(values.length > 0 && { values }) });

/** What all rounds share. No pod preempts, so asking about one changes nothing. */
export const FIXTURES = [
  object("v1", "Namespace", { name: "other", labels: { team: "x" } }),
  object(STORAGE, "CSIDriver", { name: TRACKED }, { spec: { storageCapacity: true } }),
  object(
    "node.k8s.io/v1",
    "RuntimeClass",
    { name: "heavy" },
    { handler: "h", overhead: { podFixed: { cpu: "750m" } } },
  ),
  ...[1, 2, 3].map((value) =>
    object("scheduling.k8s.io/v1", "PriorityClass", { name: `rank-${value}` }, { value, preemptionPolicy: "Never" }),
  ),
];

export function randomObjects(seed) {
  const random = new Random(seed, "objects");
  const one = (...choices) => random.pick(choices);
  const maybe = (chance, make) => (random.chance(chance) ? make() : undefined);
  const some = (most, make) => Array.from({ length: random.between(1, most) }, (_, i) => make(i));
  const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
  const named = (name) => `r${seed}-${name}`;
  const anyNode = () => named(`n${random.between(0, NODE_COUNT - 1)}`);
  const effect = () => one("NoSchedule", "NoExecute", "PreferNoSchedule");

  function randomNode(i) {
    const made = node({
      name: named(`n${i}`),
      resources: {
        cpu: one("3900m", "8", "8"),
        memory: one("8Gi", "16G"),
        pods: one("4", "110", "110", "110"),
        "ephemeral-storage": one("10Gi", "100Gi"),
        "example.com/gpu": one(undefined, "2"),
      },
      labels: { [ZONE]: maybe(0.9, () => one(...ZONES)), size: one(undefined, "2", "10", "big"), pool: one("p", "q") },
      taints: maybe(0.25, () => [{ key: one("t", "u"), value: one("", "v"), effect: effect() }]),
    });
    return { ...made, spec: { ...made.spec, unschedulable: random.chance(0.08) } };
  }

  const nodeExpression = () =>
    one(
      expression(ZONE, one("In", "NotIn"), ...some(2, () => one(...ZONES))),
      expression("size", one("Exists", "DoesNotExist")),
      expression("size", one("Gt", "Lt"), one("2", "5")),
      expression("pool", one("In", "NotIn"), "p"),
    );
  const nodeTerm = () => ({
    matchExpressions: maybe(0.85, () => some(2, nodeExpression)),
    matchFields: maybe(0.15, () => [expression("metadata.name", one("In", "NotIn"), anyNode())]),
  });
  const podSelector = () =>
    one(
      ...times(4, () => ({ matchLabels: { app: one("x", "y", "z", "new") } })),
      { matchExpressions: [expression("app", one("In", "NotIn"), "x", "y")] },
      { matchExpressions: [expression("tier", one("Exists", "DoesNotExist"))] },
      one({}, undefined),
    );

  function podTerm(topologyKey = one(HOST, ZONE, "pool")) {
    const labelSelector = podSelector();
    return {
      labelSelector,
      topologyKey,
      namespaces: maybe(0.2, () => one(["other"], ["default", "other"])),
      namespaceSelector: maybe(0.2, () => one({}, { matchLabels: { team: "x" } })),
      [one("matchLabelKeys", "mismatchLabelKeys")]: labelSelector && maybe(0.2, () => ["version"]),
    };
  }

  function spreadConstraint(topologyKey) {
    const labelSelector = podSelector();
    const required = random.chance(0.9);
    return {
      labelSelector,
      topologyKey,
      maxSkew: one(1, 1, 2),
      whenUnsatisfiable: required ? "DoNotSchedule" : "ScheduleAnyway",
      minDomains: required ? maybe(0.2, () => one(2, 4)) : undefined,
      nodeAffinityPolicy: one(undefined, "Honor", "Ignore"),
      nodeTaintsPolicy: one(undefined, "Honor", "Ignore"),
      matchLabelKeys: labelSelector && maybe(0.2, () => ["version"]),
    };
  }

  function container(name, portChance, more = {}) {
    const port = one(80, 81);
    return {
      name,
      image: "app:1",
      resources: {
        [one("requests", "requests", "limits")]: {
          cpu: maybe(0.6, () => one("100m", "0.25", "900m", "1.3")),
          memory: maybe(0.4, () => one("100M", "1Gi", "2e9")),
          "ephemeral-storage": maybe(0.1, () => "6Gi"),
        },
        ...maybe(0.05, () => ({ limits: { "example.com/gpu": "1" } })),
      },
      ports: maybe(name.endsWith("0") ? portChance : 0, () => [
        {
          containerPort: port,
          hostPort: port + (name.startsWith("init") ? one(0, 2) : 0),
          protocol: one(undefined, "UDP"),
          hostIP: one(undefined, "10.0.0.1", "10.0.0.2"),
        },
      ]),
      ...more,
    };
  }

  const volumeSource = (inline) =>
    maybe(Number(inline), () => ({ gcePersistentDisk: { pdName: one("d", "e"), readOnly: random.chance(0.5) } })) ?? {
      persistentVolumeClaim: { claimName: named(`c${random.between(0, 12)}`) },
    };

  function randomPod(name, nodeName) {
    const required = (terms) => ({ requiredDuringSchedulingIgnoredDuringExecution: terms });
    // With one rule in focus, each rule often gets to decide alone.
    const focus = one("ports", "affinity", "spread", "spread", "volumes", "volumes", "disks");
    const odds = (rule, otherwise) => (rule === focus ? 1 : otherwise);
    const namespace = one("default", "default", "default", "other");
    const app = nodeName ? one("x", "y", "z") : one("x", "y", "z", "new");
    const metadata = {
      name: named(name),
      namespace,
      labels: { app, tier: one(undefined, "t"), version: one("1", "2") },
    };
    const spec = {
      nodeName,
      priorityClassName: `rank-${one(1, 2, 3)}`,
      runtimeClassName: maybe(0.1, () => "heavy"),
      containers: some(2, (i) => container(`app${i}`, odds("ports", 0.1))),
      initContainers: maybe(0.3, () =>
        some(3, (i) => container(`init${i}`, odds("ports", 0.1), { restartPolicy: one(undefined, "Always") })),
      ),
      resources: maybe(0.05, () => ({ requests: { cpu: "7" } })),
      nodeSelector: maybe(0.12, () => one({ pool: "p" }, { [ZONE]: "a" })),
      tolerations: maybe(0.5, () =>
        some(2, () =>
          one(
            { key: one("t", "u", "node.kubernetes.io/unschedulable"), operator: "Exists", effect: maybe(0.3, effect) },
            { key: one("t", "u"), value: one("", "v") },
            { operator: "Exists" },
          ),
        ),
      ),
      affinity: {
        nodeAffinity: maybe(0.2, () => required({ nodeSelectorTerms: some(2, nodeTerm) })),
        podAffinity: maybe(odds("affinity", 0.05), () => required(some(2, () => podTerm()))),
        podAntiAffinity: maybe(nodeName ? 0.1 : 0.2, () => required(some(2, () => podTerm(one(HOST, HOST, ZONE))))),
      },
      topologySpreadConstraints: maybe(odds("spread", 0.1), () =>
        one([HOST], [ZONE], ["pool"], [ZONE, HOST]).map(spreadConstraint),
      ),
      volumes: maybe(focus === "disks" ? 1 : namespace === "default" ? odds("volumes", nodeName ? 0.4 : 0.05) : 0, () =>
        some(2, (i) => ({ name: `v${i}`, ...volumeSource(focus === "disks") })),
      ),
    };
    return object("v1", "Pod", metadata, { spec });
  }

  /** A status for a bound pod: running, finished, or in the middle of a resize. */
  function podStatus() {
    const cpu = () => ({ cpu: one("100m", "2") });
    const resizing = () => ({
      containerStatuses: [{ name: "app0", image: "app:1", resources: { requests: cpu() }, allocatedResources: cpu() }],
      conditions: [{ type: "PodResizePending", status: "True", reason: one("Infeasible", "Deferred") }],
    });
    return { phase: random.chance(0.08) ? "Succeeded" : "Running", ...maybe(0.2, resizing) };
  }

  const storageClass = (name, provisioner, more = {}) =>
    object(
      STORAGE,
      "StorageClass",
      { name: named(name) },
      { provisioner, volumeBindingMode: "WaitForFirstConsumer", ...more },
    );

  const volume = (name, className, more, labels = {}) =>
    object(
      "v1",
      "PersistentVolume",
      { name: named(name), labels },
      {
        spec: {
          storageClassName: named(className),
          capacity: { storage: one("1Gi", "5Gi") },
          accessModes: ["ReadWriteOnce"],
          csi: { driver: DISK, volumeHandle: named(name) },
          nodeAffinity: maybe(0.6, () => ({ required: { nodeSelectorTerms: some(2, nodeTerm) } })),
          ...more,
        },
      },
    );

  const claim = (i, className, more, annotations, phase) =>
    object(
      "v1",
      "PersistentVolumeClaim",
      { name: named(`c${i}`), namespace: "default", annotations },
      {
        spec: {
          storageClassName: named(className),
          accessModes: ["ReadWriteOnce"],
          resources: { requests: { storage: one("1Gi", "3Gi") } },
          ...more,
        },
        status: { phase },
      },
    );

  function boundPair(i) {
    const accessModes = [one("ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod")];
    const claimRef = { namespace: "default", name: named(`c${i}`) };
    const labels = maybe(0.4, () => ({ [one(ZONE, "failure-domain.beta.kubernetes.io/zone")]: one("a", "b__c") }));
    const completed = { "pv.kubernetes.io/bind-completed": "yes" };
    return [
      { ...volume(`pv${i}`, "any", { accessModes, claimRef }, labels), status: { phase: "Bound" } },
      claim(i, "any", { accessModes, volumeName: named(`pv${i}`) }, completed, "Bound"),
    ];
  }

  function waitingClaim(i) {
    const className = one("any", "zonal", "tracked", "tracked", "local", "local", "local", "immediate");
    const more = { selector: maybe(0.1, () => ({ matchLabels: { fast: "yes" } })) };
    const pin = maybe(0.15, () => ({ "volume.kubernetes.io/selected-node": anyNode() }));
    return claim(i, className, more, pin, "Pending");
  }

  function freeVolume(i) {
    const more = {
      volumeMode: maybe(0.15, () => "Block"),
      claimRef: maybe(0.2, () => ({ namespace: "default", name: named(`c${6 + i}`) })),
    };
    return { ...volume(`free${i}`, "local", more, { fast: one("yes", "no") }), status: { phase: "Available" } };
  }

  const capacity = (zone) =>
    object(
      STORAGE,
      "CSIStorageCapacity",
      { name: named(zone), namespace: "default" },
      {
        storageClassName: named("tracked"),
        nodeTopology: maybe(0.9, () => ({ matchLabels: { [ZONE]: zone } })),
        capacity: one("2Gi", "10Gi"),
        maximumVolumeSize: maybe(0.3, () => "1Gi"),
      },
    );

  function csiNode(i) {
    const drivers = [DISK, GCE].map((name) => ({
      name,
      nodeID: "id",
      allocatable: maybe(0.7, () => ({ count: one(1, 2) })),
    }));
    const annotations = { "storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/gce-pd" };
    return object(STORAGE, "CSINode", { name: named(`n${i}`), annotations }, { spec: { drivers } });
  }

  function attachment(i) {
    const spec = { attacher: DISK, nodeName: anyNode(), source: { persistentVolumeName: named(`pv${i}`) } };
    return object(STORAGE, "VolumeAttachment", { name: named(`va${i}`) }, { spec });
  }

  const zonal = { allowedTopologies: [{ matchLabelExpressions: [{ key: ZONE, values: [one(...ZONES)] }] }] };
  return {
    nodes: times(NODE_COUNT, randomNode),
    storage: [
      storageClass("any", DISK),
      storageClass("zonal", DISK, zonal),
      storageClass("tracked", TRACKED),
      storageClass("local", "kubernetes.io/no-provisioner"),
      storageClass("immediate", DISK, { volumeBindingMode: "Immediate" }),
      ...times(6, boundPair).flat(),
      ...times(6, (i) => waitingClaim(6 + i)),
      ...times(4, freeVolume),
      ...ZONES.map(capacity),
      ...times(NODE_COUNT - 2, csiNode),
      ...times(3, attachment),
    ],
    residents: times(14, (i) => ({
      pod: { ...randomPod(`old${i}`, anyNode()), status: podStatus() },
      terminating: random.chance(0.12),
    })),
    nominees: times(2, (i) => ({ ...randomPod(`nominee${i}`), status: { nominatedNodeName: anyNode() } })),
    newcomers: times(40, (i) => randomPod(`new${i}`)),
  };
}
