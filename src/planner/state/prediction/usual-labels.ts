import type { Cluster } from "../../../model/cluster.ts";
import {
  ARCH_LABEL,
  INSTANCE_TYPE_LABEL,
  type Labels,
  labelOf,
  OS_LABEL,
  REGION_LABEL,
  ZONE_LABEL,
} from "../../../model/labels.ts";

const LEGACY_TWINS: readonly (readonly [legacy: string, stable: string])[] = [
  ["beta.kubernetes.io/os", OS_LABEL],
  ["beta.kubernetes.io/arch", ARCH_LABEL],
  ["beta.kubernetes.io/instance-type", INSTANCE_TYPE_LABEL],
  ["failure-domain.beta.kubernetes.io/zone", ZONE_LABEL],
  ["failure-domain.beta.kubernetes.io/region", REGION_LABEL],
];

const zoneKeyCache = new WeakMap<Cluster, { readonly revision: number; readonly keys: ReadonlySet<string> }>();

/** The CSI drivers' own names for the zone label, as volumes and storage classes use them. */
function driverZoneKeys(cluster: Cluster): ReadonlySet<string> {
  const revision = Math.max(cluster.revisionOf("persistentvolumes"), cluster.revisionOf("storageclasses"));
  const known = zoneKeyCache.get(cluster);
  if (known?.revision === revision) return known.keys;
  const selectors = [
    ...[...cluster.all("persistentvolumes").values()].flatMap(({ nodeAffinity = [] }) =>
      nodeAffinity.map((term) => term.labels),
    ),
    ...[...cluster.all("storageclasses").values()].flatMap(({ allowedTopologies }) => allowedTopologies),
  ];
  const keys = new Set(
    selectors
      .flat()
      .map(({ key }) => key)
      .filter((key) => key.endsWith("/zone")),
  );
  zoneKeyCache.set(cluster, { revision, keys });
  return keys;
}

/** Adds the labels that nobody declares and every node gets. */
export function withUsualLabels(cluster: Cluster, declared: Labels): Labels {
  const twins = [...LEGACY_TWINS, ...[...driverZoneKeys(cluster)].map((key) => [key, ZONE_LABEL] as const)];
  const usual: Record<string, string> = {};
  for (const [twin, original] of twins) {
    const value = labelOf(declared, original);
    if (value !== undefined) usual[twin] = value;
  }
  return { ...usual, ...declared };
}
