// The state of one OCI pool, of either kind. Nothing finishes until `settle`.

export const COMPARTMENT = "ocid1.compartment.oc1..workers";
export const CLUSTER = "ocid1.cluster.oc1.phx.cluster";

export const STOCK_OUT = { code: "InternalError", message: "Out of host capacity." };
export const OVER_LIMIT = { code: "LimitExceeded", message: "The service limit standard-e4-core-count was exceeded." };

let serial = 0;

export class FakePool {
  size = 0;
  /** Each is creating, running, stopped, failed, deleting or deleted. A node pool's may have no id. */
  machines = [];
  workRequests = [];
  version = 0;
  /** Counts the changes of Kubernetes version or instance configuration. */
  revision = 0;
  /** What launches fail with. */
  launchError;
  /** A node pool's launch fails before it lists any node. */
  failsUnlisted = false;
  /** The pool answers 404. */
  hidden = false;
  /** How many more writes meet a 409. */
  conflicts = 0;
  /** Machines that the cloud chose to end by itself, to meet a lower size. */
  victims = [];
  #now;

  constructor(kind, { name, size = 0, compartmentId = COMPARTMENT, now = Date.now, ...definition }) {
    this.#now = now;
    this.kind = kind;
    this.id = `ocid1.${kind}.oc1.phx.${name}`;
    this.name = name;
    this.compartmentId = compartmentId;
    this.memberCompartmentId = definition.memberCompartmentId ?? compartmentId;
    this.definition = { shape: "VM.Standard.E4.Flex", shapeConfig: { ocpus: 2, memoryInGBs: 16 }, ...definition };
    this.resize(size);
    this.settle();
  }

  get etag() {
    return `${this.name}-${this.version}`;
  }

  get live() {
    return this.machines.filter(({ state }) => !state.startsWith("delet"));
  }

  get busy() {
    return this.workRequests.some(({ status }) => status === "IN_PROGRESS");
  }

  #begin(operation) {
    this.version++;
    const timeAccepted = new Date(this.#now() + this.workRequests.length).toISOString();
    this.workRequests.push({
      id: `ocid1.workrequest.oc1.phx.${++serial}`,
      operation,
      status: "IN_PROGRESS",
      timeAccepted,
    });
  }

  /** Going down, it drops the entries with no machine and then ends the oldest machines. */
  resize(size) {
    this.#begin(size > this.size ? "launch" : "shrink");
    this.size = size;
    const surplus = [...this.live.filter(({ id }) => !id), ...this.live.filter(({ id }) => id)];
    for (const machine of surplus.slice(0, Math.max(0, surplus.length - size))) {
      machine.state = machine.id ? "deleting" : "deleted";
      if (machine.id) this.victims.push(machine.id);
    }
    const listsEarly = this.kind === "nodepool" && !this.failsUnlisted;
    while (listsEarly && this.live.length < size) this.machines.push({ id: "", state: "creating" });
  }

  remove(machine, decrement) {
    this.#begin("shrink");
    machine.state = "deleting";
    if (decrement) this.size--;
  }

  /** The cloud replaces a machine, and no list of pools shows it. */
  replace(machine) {
    machine.state = "deleted";
    this.settle();
  }

  settle() {
    const before = JSON.stringify([this.machines, this.workRequests]);
    while (!this.launchError && this.live.length < this.size) this.machines.push({ id: "", state: "creating" });
    for (const machine of this.machines) {
      if (machine.state === "deleting") machine.state = "deleted";
      if (machine.state !== "creating") continue;
      const n = ++serial;
      const launched = {
        id: `ocid1.instance.oc1.phx.m${n}`,
        address: `10.0.${n >> 8}.${n & 255}`,
        state: "running",
        revision: this.revision,
      };
      Object.assign(machine, this.launchError ? { state: "failed", error: this.launchError } : launched);
    }
    for (const request of this.workRequests.filter(({ status }) => status === "IN_PROGRESS")) {
      request.error = request.operation === "launch" ? this.launchError : undefined;
      request.status = request.error ? "FAILED" : "SUCCEEDED";
    }
    if (before !== JSON.stringify([this.machines, this.workRequests])) this.version++;
  }

  snapshot() {
    return Object.assign(Object.create(FakePool.prototype), structuredClone(this));
  }
}
