// Seeded nodes and pods that use what Kubernetes 1.34 has behind gates: shares, partitions, taints, extended resources.
// It leaves out what 1.34 gets wrong and later releases mend: it ignores a class's implicit resource name, finds all
// values of a distinctAttribute different, and wants devices even of a device plugin's node if the pod has a claim too.
// It also checks the capacity of the wrong device of a slice, so a slice's devices are alike in that.
import { Random } from "../../src/model/random.ts";
import {
  allocated,
  counterSet,
  device,
  deviceClass,
  GPU,
  NIC,
  partition,
  resourceClaim,
  resourceSlice,
  shareable,
  shareOf,
  taintRule,
} from "../support/devices.ts";
import { node, pod } from "../support/objects.ts";

const RESOURCE = "example.com/gpu";

export const GATED_FIXTURES = [deviceClass(GPU, RESOURCE), deviceClass(NIC)];

const POLICIES = [
  undefined,
  { default: "2", validValues: ["2", "4", "8"] },
  { default: "2", validRange: { min: "2", step: "3", max: "8" } },
  { default: "3", validRange: { min: "3" } },
];

export function randomGatedDevices(seed) {
  const random = new Random(seed, "gated devices");
  const one = (...choices) => random.pick(choices);
  const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
  const named = (name) => `g${seed}-${name}`;
  const names = times(8, (i) => named(`n${i}`));
  const [plain, divided, spanning] = [names.slice(0, 3), names.slice(3, 6), names.slice(6)];

  const taints = () => (random.chance(0.2) ? [{ key: one("broken", "hot"), effect: "NoSchedule" }] : undefined);
  const whole = (memory) => () => device({ slices: 4 }, { memory }, { taints: taints() });
  const part = (set, slices) => partition(set, { slices }, { slices });
  const counters = (...sets) => sets.map((set) => counterSet(set, { slices: 4 }));
  const parts = (set) => times(random.between(2, 4), () => part(set, one(1, 2, 2, 4)));
  const nics = (name) =>
    times(one(1, 1, 2), (i) =>
      resourceSlice(name, [shareable("10", one(...POLICIES))], { driver: NIC, pool: `${name}-nic${i}` }),
    );
  const slices = [
    ...plain.map((name) => resourceSlice(name, times(random.between(1, 3), whole(one("4", "8"))))),
    // In 1.34 counters are in the slice of their devices.
    ...divided.map((name) =>
      resourceSlice(name, [...parts("x"), ...parts("y")], { sharedCounters: counters("x", "y") }),
    ),
    resourceSlice(
      undefined,
      times(5, (i) => ({ ...part("x", one(1, 2)), nodeName: spanning[i % 2] })),
      { pool: named("span"), perDeviceNodeSelection: true, sharedCounters: counters("x") },
    ),
    ...names.slice(1).flatMap(nics),
  ];
  const rules = [
    taintRule(named("pool"), { driver: GPU, pool: one(...names) }),
    taintRule(named("device"), { pool: one(...names), device: "d1" }, "NoExecute"),
    taintRule(named("class"), { deviceClassName: NIC, pool: `${one(...names)}-nic0` }),
  ].map((rule) => ({ ...rule, apiVersion: "resource.k8s.io/v1alpha3" }));

  const share = (name) => ({
    driver: NIC,
    pool: `${name}-nic0`,
    device: "d0",
    shareID: "00000000-0000-4000-8000-000000000000",
    consumedCapacity: { memory: one("2", "5", "8") },
  });
  const held = [
    ...[plain[0], ...divided].map((name) => [name, one("d0", "d1")]),
    [spanning[0], { pool: named("span"), device: "d0" }],
    ...names.slice(4).map((name) => [name, share(name)]),
  ].map(([name, result], i) => allocated(resourceClaim(named(`held${i}`), [{}]), name, [result]));

  const tolerations = () => one(undefined, [{ key: "broken", operator: "Exists" }]);
  const request = () =>
    one(
      // Until 1.36 one request may get the same shared device twice, so these ask for one.
      { driver: NIC, tolerations: tolerations(), ...(random.chance(0.8) && shareOf(one("1", "3", "5", "6", "9"))) },
      { where: `device.attributes["${GPU}"].slices == ${one(1, 2, 4)}`, count: one(1, 2), tolerations: tolerations() },
      { count: one(1, 2, 3), tolerations: tolerations(), ...(random.chance(0.3) && shareOf("6")) },
    );
  const own = times(20, (i) => resourceClaim(named(`c${i}`), times(one(1, 1, 2), request)));
  const hasPlugin = seed % 2 === 0;
  const newcomers = own.map(({ metadata }, i) => {
    const extended = i % 3 === 0 && (i % 6 === 0 || !hasPlugin) ? { [RESOURCE]: String(one(1, 1, 2, 3)) } : {};
    const resourceClaims = i % 6 === 0 ? undefined : [{ name: "c", resourceClaimName: metadata.name }];
    return pod({ name: named(`new${i}`), extended, spec: { resourceClaims } });
  });
  const nodes = names.map((name, i) => node({ name, resources: hasPlugin && i === 1 ? { [RESOURCE]: "2" } : {} }));
  return { nodes, slices: [...slices, ...rules], claims: [...held, ...own], newcomers };
}
