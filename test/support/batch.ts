// ProvisioningRequests and CapacityBuffers in a simulation.
import { ACTIVE_CAPACITY, ATOMIC_CLASS, trueCondition } from "../../src/model/batch.ts";
import { shape } from "./facts.ts";

const objectNamed = (sim, name) => ({
  key: `default/${name}`,
  uid: `${name}@${sim.clock.now()}`,
  namespace: "default",
  name,
  createdMs: sim.clock.now(),
  deleting: false,
  conditions: [],
});

export function putTemplate(sim, name, { labels = {}, ...spec }) {
  const template = { key: `default/${name}`, generation: 1, shape: shape(spec), labels, volumes: [], devices: [] };
  sim.world.put("podtemplates", template);
  return name;
}

/** Each set is a `count` and the spec of its pods. A set that names a `template` gets none made. */
export function putRequest(sim, name, sets, fields = {}) {
  const podSets = sets.map(({ count, template, ...spec }, i) => ({
    template: template ?? putTemplate(sim, `${name}-${i}`, spec),
    count,
  }));
  const request = { className: ATOMIC_CLASS, podSets, processorInstance: "", noRetry: false, ...fields };
  sim.world.put("provisioningrequests", { ...objectNamed(sim, name), ...request });
  return statusOf(sim, "provisioningrequests", name);
}

/** A buffer whose status a buffer controller has filled in. */
export function putBuffer(sim, name, { replicas, ready = true, strategy = ACTIVE_CAPACITY, ...spec }) {
  const template = putTemplate(sim, name, spec);
  const known = sim.state.get("capacitybuffers", `default/${name}`);
  const conditions = [{ type: "ReadyForProvisioning", holds: ready, reason: "Test", message: "", sinceMs: 0 }];
  sim.world.put("capacitybuffers", {
    ...(known ?? { ...objectNamed(sim, name), conditions }),
    spec: { strategy, template, replicas },
    status: { strategy, template, replicas },
  });
  return statusOf(sim, "capacitybuffers", name);
}

/** Kills the leader just after it has sent its nth call. */
export function killAtCall(sim, nth) {
  let calls = 0;
  sim.faults.script(() => {
    if (++calls === nth) sim.clock.after(0, () => sim.process.kill());
  });
}

function statusOf(sim, kind, name) {
  const read = () => sim.state.get(kind, `default/${name}`);
  return {
    read,
    is: (type) => trueCondition(read(), type) !== undefined,
    condition: (type) => read().conditions.find((condition) => condition.type === type),
    delete: () => sim.world.delete(kind, `default/${name}`),
  };
}
