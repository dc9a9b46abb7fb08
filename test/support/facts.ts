/** Terse builders of model facts. `cpu` is in cores; `memory` and `size` are in GiB. */
import { Cluster } from "../../src/model/cluster.ts";
import { HOSTNAME_LABEL, selectorOf, ZONE_LABEL } from "../../src/model/labels.ts";
import { GIB } from "../../src/model/quantity.ts";
import { pod, shape } from "../../src/simulator/builders.ts";

export { machine, node, pod, shape, taint, toleration } from "../../src/simulator/builders.ts";

/** `name-0`, `name-1`, ... `spec` may be a function of the index. */
export const pods = (count, name, spec = {}) =>
  Array.from({ length: count }, (_, i) => pod(`${name}-${i}`, typeof spec === "function" ? spec(i) : spec));

export const requirement = (key, operator, ...values) => ({ key, operator, values });
export const nodeTerm = (...labels) => ({ labels, fields: [] });
export const inZone = (...zones) => [nodeTerm(requirement(ZONE_LABEL, "In", ...zones))];

const selector = (match) => (match === undefined || Array.isArray(match) ? match : selectorOf(match));

/** A pod affinity or anti-affinity term. `match` is labels or a selector. */
export const term = (match, topologyKey = HOSTNAME_LABEL, more = {}) => ({
  selector: selector(match),
  namespaces: ["default"],
  topologyKey,
  ...more,
});

export const spread = (match, topologyKey = ZONE_LABEL, more = {}) => ({
  selector: selector(match),
  topologyKey,
  maxSkew: 1,
  minDomains: 1,
  required: true,
  honorsAffinity: true,
  honorsTaints: false,
  ...more,
});

export const hostPort = (port, more = {}) => ({ ip: "0.0.0.0", protocol: "TCP", port, ...more });

export const daemonSet = (name, { labels = { app: name }, ...spec } = {}) => ({
  key: `${spec.namespace ?? "default"}/${name}`,
  shape: shape(spec),
  labels,
});

export const budget = (name, match, disruptionsAllowed, { namespace = "default", ...more } = {}) => ({
  key: `${namespace}/${name}`,
  namespace,
  selector: selector(match),
  disruptionsAllowed,
  currentHealthy: 1 + disruptionsAllowed,
  desiredHealthy: 1,
  alwaysAllowsUnready: false,
  current: true,
  ...more,
});

const storage = (size) => ({
  className: "standard",
  bytes: size * GIB,
  accessModes: ["ReadWriteOnce"],
  volumeMode: "Filesystem",
});

/** Bound when it has a `volumeName`. */
export const claim = (name, { namespace = "default", size = 1, ...more } = {}) => ({
  key: `${namespace}/${name}`,
  ...storage(size),
  bound: more.volumeName !== undefined,
  unusable: false,
  ...more,
});

/** Available unless it has a `claim`. */
export const volume = (name, { size = 1, ...more } = {}) => ({
  key: name,
  labels: {},
  ...storage(size),
  available: more.claim === undefined,
  ...more,
});

export const storageClass = (name = "standard", more = {}) => ({
  key: name,
  provisioner: "disk.example.com",
  waitsForConsumer: true,
  allowedTopologies: [],
  ...more,
});

/** `cluster({ nodes: [...], pods: [...], poddisruptionbudgets: [...], unread: ["csinodes"] })` */
export function cluster({ unread = [], controlPlane = {}, ...facts } = {}) {
  const result = new Cluster();
  result.controlPlane = controlPlane;
  for (const [kind, list] of Object.entries(facts)) for (const fact of list) result.put(kind, fact);
  for (const kind of unread) result.unread.add(kind);
  return result;
}
