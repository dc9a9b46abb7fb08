// Seeded nodes with devices, and pods that claim them. No selector fails on only some devices: the scheduler would
// then refuse the pod everywhere, where Bellows refuses it on the nodes that have those.
import { Random } from "../../src/model/random.ts";
import { allocated, device, deviceClass, GPU, NIC, resourceClaim, resourceSlice } from "../support/devices.ts";
import { node, pod } from "../support/objects.ts";

const NAMESPACE = "devices";
const NUMA = "example.com/numa";
const OWN = `device.attributes["${GPU}"]`;
const MEMORY = `device.capacity["${GPU}"].memory`;

export const DEVICE_FIXTURES = [
  {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name: NAMESPACE, labels: { "resource.kubernetes.io/admin-access": "true" } },
  },
  deviceClass(GPU),
  deviceClass(NIC),
];

const SELECTORS = [
  `${OWN}.model == "a100"`,
  `${OWN}.model in ["a100", "h100"] && !(${OWN}.index > 2)`,
  `${OWN}["model"].upperAscii().startsWith("H") || ${OWN}.index % 2 == 0`,
  `${OWN}.model.matches("^(?i)[AL]\\\\d+$")`,
  `has(${OWN}.fast) && ${OWN}.fast`,
  `${OWN}.?fast.orValue(true)`,
  `${OWN}.fast || ${OWN}.index >= 0`,
  `"example.com" in device.attributes ? device.attributes["example.com"].numa == 0 : false`,
  `!("numa" in device.attributes["example.com"])`,
  `${OWN}.exists(name, name.endsWith("ast"))`,
  `cel.bind(v, ${OWN}.firmware, v.major() == 1 && v.minor() >= 10)`,
  `${OWN}.firmware.isGreaterThan(semver("1.10.0-rc.1"))`,
  `${OWN}.firmware.compareTo(semver("v1.10", true)) <= 0`,
  `${OWN}.firmware == semver("2.0.0")`,
  `${MEMORY}.compareTo(quantity("40Gi")) >= 0`,
  `${MEMORY} == quantity("40960Mi")`,
  `${MEMORY}.sub(quantity("1G")).isLessThan(quantity("39Gi"))`,
  `${MEMORY}.isInteger() && ${MEMORY}.asInteger() > 41000000000`,
  `!has(${OWN}.absent)`,
];

export function randomDevices(seed) {
  const random = new Random(seed, "devices");
  const one = (...choices) => random.pick(choices);
  const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
  const named = (name) => `d${seed}-${name}`;
  const names = times(8, (i) => named(`n${i}`));

  const gpus = (count) =>
    times(count, (index) =>
      device(
        {
          index,
          model: one("a100", "a100", "h100", "l4"),
          fast: one(undefined, true, false),
          firmware: { version: one("1.9.0", "1.10.0-rc.1", "1.10.0-rc.1.2", "1.10.0", "2.0.0+b7") },
          [NUMA]: one(undefined, 0, 0, 1, 1),
        },
        { memory: one("40Gi", "40G", "80Gi") },
      ),
    );
  const nics = () => times(random.between(1, 2), () => device({ [NUMA]: one(0, 1) }));
  const rack = { nodeSelectorTerms: [{ matchExpressions: [{ key: "rack", operator: "In", values: ["a"] }] }] };
  const slices = [
    ...names.slice(1).map((name) => resourceSlice(name, gpus(random.between(2, 6)), { generation: 2 })),
    ...names.slice(4).map((name) => resourceSlice(name, nics(), { driver: NIC })),
    resourceSlice(names[1], gpus(8), { generation: 1 }),
    resourceSlice(undefined, nics(), { driver: NIC, pool: named("rack"), nodeSelector: rack }),
  ];

  const claim = (name, requests, constraints) => resourceClaim(named(name), requests, constraints, NAMESPACE);
  const held = times(3, (i) => allocated(claim(`held${i}`, [{}]), names[2 * i + 2], [one("d0", "d1")]));

  function randomClaim(name) {
    // The scheduler also refuses a pod everywhere when a constraint fails on a request for all devices.
    const constrained = random.chance(0.4);
    const request = (exact = constrained) =>
      random.chance(0.2)
        ? { driver: NIC, count: one(1, 1, 2) }
        : { where: random.chance(0.7) ? one(...SELECTORS) : [], count: one(1, 1, 2, 3, exact ? 2 : "all") };
    // In 1.34 it miscounts a later alternative that asks for all: after one device it goes by the first alternative.
    const requests = times(one(1, 1, 2), () =>
      random.chance(0.25) ? [request(), request(true)] : { ...request(), adminAccess: random.chance(0.1) || undefined },
    );
    const scope = one(undefined, undefined, ["r0"], Array.isArray(requests[0]) ? ["r0/a1"] : undefined);
    return claim(
      name,
      requests,
      constrained ? [{ matchAttribute: one(NUMA, NUMA, `${GPU}/model`), requests: scope }] : [],
    );
  }

  const own = times(20, (i) => times(one(1, 1, 1, 2), (j) => randomClaim(`c${i}-${j}`)));
  const newcomers = own.map((claims, i) => {
    const used = [...claims, ...(random.chance(0.1) ? [one(...held)] : [])];
    const resourceClaims = used.map(({ metadata }, j) => ({ name: `c${j}`, resourceClaimName: metadata.name }));
    return pod({ name: named(`new${i}`), namespace: NAMESPACE, spec: { resourceClaims } });
  });
  const nodes = names.map((name) => node({ name, labels: { rack: one("a", "b") } }));
  return { nodes, slices, claims: [...held, ...own.flat()], newcomers };
}
