// The objects of random-objects.ts on larger nodes, with all that scoring reads: soft rules, owners and Services.
import { HOSTNAME_LABEL as HOST, ZONE_LABEL as ZONE } from "../../src/model/labels.ts";
import { Random } from "../../src/model/random.ts";
import { replicaSet } from "../support/objects.ts";
import { randomObjects } from "./random-objects.ts";

const APPS = ["x", "y", "z"];
const PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution";

/** Each profile gets its own copy of the forty new pods. */
export function randomPreferences(seed, profiles) {
  const random = new Random(seed, "preferences");
  const one = (...choices) => random.pick(choices);
  const some = (chance, make) =>
    random.chance(chance) ? Array.from({ length: random.between(1, 2) }, make) : undefined;
  const weight = () => random.between(1, 100);
  const labelSelector = () => ({ matchLabels: { app: one(...APPS) } });
  const podTerm = () => ({
    weight: weight(),
    podAffinityTerm: { labelSelector: labelSelector(), topologyKey: one(HOST, ZONE) },
  });
  const nodeTerm = () => ({
    weight: weight(),
    preference: { matchExpressions: [{ key: one(ZONE, "pool"), operator: "In", values: [one("a", "b", "p")] }] },
  });
  const softSpread = (topologyKey) => ({
    topologyKey,
    labelSelector: labelSelector(),
    maxSkew: one(1, 3),
    whenUnsatisfiable: "ScheduleAnyway",
    nodeAffinityPolicy: one("Honor", "Ignore"),
    nodeTaintsPolicy: one("Honor", "Ignore"),
  });

  function withPreferences({ metadata, spec, ...rest }, name = metadata.name, schedulerName?) {
    const { nodeAffinity, podAffinity, podAntiAffinity } = spec.affinity;
    const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: metadata.labels.app, uid: "u", controller: true };
    return {
      ...rest,
      metadata: { ...metadata, name, ownerReferences: random.chance(0.6) ? [owner] : undefined },
      spec: {
        ...spec,
        schedulerName,
        // With no provisioner, a pod that has a claim would never be bound.
        volumes: spec.volumes?.filter(({ persistentVolumeClaim }) => !persistentVolumeClaim),
        topologySpreadConstraints:
          spec.topologySpreadConstraints ??
          (random.chance(0.25) ? one([HOST], [ZONE], ["size", HOST]).map(softSpread) : undefined),
        affinity: {
          nodeAffinity: { ...nodeAffinity, [PREFERRED]: some(0.3, nodeTerm) },
          podAffinity: { ...podAffinity, [PREFERRED]: some(0.2, podTerm) },
          podAntiAffinity: { ...(random.chance(0.3) && podAntiAffinity), [PREFERRED]: some(0.2, podTerm) },
        },
      },
    };
  }

  function enlarged(node) {
    const allocatable = {
      ...node.status.allocatable,
      cpu: one("15900m", "48", "64"),
      memory: one("31Gi", "64G", "200Gi"),
      pods: "110",
      "ephemeral-storage": one("100Gi", "300Gi"),
    };
    const soft = ["s", "t"]
      .filter(() => random.chance(0.15))
      .map((key) => ({ key: `soft-${key}`, effect: "PreferNoSchedule" }));
    return {
      ...node,
      spec: { ...node.spec, taints: [...(node.spec.taints ?? []), ...soft] },
      status: { ...node.status, capacity: allocatable, allocatable },
    };
  }

  const service = (name, selector) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name, namespace: "other" },
    spec: { selector, ports: [{ port: 80 }] },
  });

  const { nodes, residents, newcomers } = randomObjects(seed);
  return {
    nodes: nodes.map(enlarged),
    owners: [
      ...APPS.map((name) => replicaSet({ name })),
      service("tier", { tier: "t" }),
      service("first", { version: "1" }),
    ],
    residents: residents.map((resident) => ({ ...resident, pod: withPreferences(resident.pod) })),
    newcomers: newcomers.flatMap((pod) =>
      profiles.map(({ schedulerName }) => withPreferences(pod, `${pod.metadata.name}-${schedulerName}`, schedulerName)),
    ),
  };
}
