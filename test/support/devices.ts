// API objects of Dynamic Resource Allocation.

export const GPU = "gpu.example.com";
export const NIC = "nic.example.com";

const object = (kind, metadata, spec) => ({ apiVersion: "resource.k8s.io/v1", kind, metadata, spec });
const selectorsOf = (expressions) => expressions.map((expression) => ({ cel: { expression } }));
const mapValues = (record, convert) =>
  Object.fromEntries(
    Object.entries(record).flatMap(([name, value]) => (value === undefined ? [] : [[name, convert(value)]])),
  );
const TYPES = { string: "string", number: "int", boolean: "bool" };

/** The class of all of a driver's devices, named after it. */
export const deviceClass = (driver, extendedResourceName, metadata = {}) =>
  object(
    "DeviceClass",
    { name: driver, ...metadata },
    { selectors: selectorsOf([`device.driver == "${driver}"`]), extendedResourceName },
  );

export const taintRule = (name, deviceSelector, effect = "NoSchedule") =>
  object("DeviceTaintRule", { name }, { deviceSelector, taint: { key: "broken", effect } });

/** Attributes are plain values or `{ version }`. */
export const device = (attributes = {}, capacity = {}, more = {}) => ({
  attributes: mapValues(attributes, (value) => (typeof value === "object" ? value : { [TYPES[typeof value]]: value })),
  capacity: mapValues(capacity, (value) => ({ value })),
  ...more,
});

/** A device whose memory is shared out. */
export const shareable = (value, requestPolicy, more = {}) => ({
  allowMultipleAllocations: true,
  capacity: { memory: { value, requestPolicy } },
  ...more,
});

/** A request for a share of such a device. */
export const shareOf = (memory, more = {}) => ({ capacity: { requests: { memory } }, ...more });

const countersOf = (amounts) => mapValues(amounts, (value) => ({ value: String(value) }));

export const counterSet = (name, amounts) => ({ name, counters: countersOf(amounts) });

export const partition = (set, amounts, attributes = {}) =>
  device(attributes, {}, { consumesCounters: [{ counterSet: set, counters: countersOf(amounts) }] });

/** The devices are named `d0`, `d1` and so on. Without a node, give `nodeSelector` or `allNodes`. */
export function resourceSlice(nodeName, devices, options = {}) {
  const { driver = GPU, pool = nodeName, generation = 1, sliceCount = 1, part = "", ...reach } = options;
  return object(
    "ResourceSlice",
    { name: `${pool}-${driver}-${generation}${part}` },
    {
      driver,
      nodeName,
      ...reach,
      pool: { name: pool, generation, resourceSliceCount: sliceCount },
      devices: devices.map((each, i) => ({ name: `d${i}${part}`, ...each })),
    },
  );
}

const exactly = ({ driver = GPU, where = [], count, ...more }) => ({
  deviceClassName: driver,
  selectors: selectorsOf([where].flat()),
  ...(count === "all" ? { allocationMode: "All" } : { count }),
  ...more,
});

/** A request is `{ driver, where, count }`, or a list of such alternatives. They are named `r0`, `r1`, `r1/a0`... */
function claimOf(requests, constraints) {
  const alternatives = (list) => list.map((each, i) => ({ name: `a${i}`, ...exactly(each) }));
  const named = requests.map((each, i) => ({
    name: `r${i}`,
    ...(Array.isArray(each) ? { firstAvailable: alternatives(each) } : { exactly: exactly(each) }),
  }));
  return { devices: { requests: named, constraints } };
}

export const resourceClaim = (name, requests, constraints = [], namespace = "default") =>
  object("ResourceClaim", { name, namespace }, claimOf(requests, constraints));

export const claimTemplate = (name, requests, constraints = []) =>
  object("ResourceClaimTemplate", { name, namespace: "default" }, { spec: claimOf(requests, constraints) });

/** The claim with these devices of a node, each a name or a result's fields, reserved for pods by UID, or else for something that is no pod. */
export function allocated(claim, nodeName, names, podUids) {
  const results = names.map((each) => ({
    request: "r0",
    driver: GPU,
    pool: nodeName,
    ...(typeof each === "string" ? { device: each } : each),
  }));
  const nodeSelectorTerms = [{ matchFields: [{ key: "metadata.name", operator: "In", values: [nodeName] }] }];
  const reservedFor = podUids?.map((uid) => ({ resource: "pods", name: "pod", uid })) ?? [
    { apiGroup: "example.com", resource: "jobs", name: "job", uid: "job" },
  ];
  return {
    ...claim,
    status: { allocation: { devices: { results }, nodeSelector: { nodeSelectorTerms } }, reservedFor },
  };
}
