// Cluster API's MachineSet and Machine controllers, which Rancher runs too.
import { unlessGone } from "../support/api.ts";
import { customResourceDefinition } from "../support/objects.ts";
import { sleep } from "../support/wait.ts";

export const CAPI = "cluster.x-k8s.io";
export const DELETE_MARK = `${CAPI}/delete-machine`;

const isDeleting = (machine) => machine.metadata.deletionTimestamp !== undefined;
const isMarked = (machine) => machine.metadata.annotations?.[DELETE_MARK] !== undefined;
const rank = (machine) => (isDeleting(machine) ? 0 : isMarked(machine) ? 1 : machine.status?.nodeRef ? 3 : 2);

export const machineDefinition = (version, group = CAPI) =>
  customResourceDefinition({ group, version, kind: "Machine", subresources: { status: {} } });

export function machineController({ api, kubelets, version, namespace }) {
  const collection = `/apis/${CAPI}/${version}/namespaces/${namespace}/machines`;
  const picked = [];
  let serial = 0;

  function failedStatus(failureMessage) {
    const failure = { failureReason: "InsufficientResources", failureMessage };
    return version === "v1beta1" ? { phase: "Failed", ...failure } : { deprecated: { v1beta1: failure } };
  }

  /** Takes a Machine one stage on. `launch` is "works", "hangs", "fails" or "vanishes". */
  async function advance(machine, { node, launch = "works" }) {
    const { name } = machine.metadata;
    const { phase, nodeRef, deprecated } = machine.status ?? {};
    const nodeName = `${namespace}-${name}`;
    const providerID = `fake:///${namespace}/${name}`;
    if (isDeleting(machine)) {
      await kubelets?.leave(nodeName);
      return api.patch(machine, { metadata: { finalizers: null } });
    }
    if (nodeRef || deprecated || phase === "Failed") return undefined;
    if (!phase) return api.patchStatus(machine, { phase: "Provisioning" });
    if (launch === "hangs") return undefined;
    if (launch === "fails") return api.patchStatus(machine, failedStatus("no machine of this kind is left"));
    if (launch === "vanishes") return api.delete(machine);
    if (!machine.spec.providerID) return api.patch(machine, { spec: { providerID } });
    const annotations = { [`${CAPI}/machine`]: name, [`${CAPI}/cluster-namespace`]: namespace };
    await kubelets?.join({ ...node, name: nodeName, providerID, annotations }).catch(unlessGone);
    const reference = version === "v1beta1" ? { apiVersion: "v1", kind: "Node" } : {};
    return api.patchStatus(machine, { phase: "Running", nodeRef: { ...reference, name: nodeName } });
  }

  function create({ name, labels, ownerReferences, clusterName, kubernetesVersion }) {
    const metadata = { name: `${name}-${String(serial++).padStart(3, "0")}`, namespace, labels, ownerReferences };
    return api.create({
      apiVersion: `${CAPI}/${version}`,
      kind: "Machine",
      metadata: { ...metadata, finalizers: [`${CAPI}/machine`] },
      spec: { clusterName, version: kubernetesVersion },
    });
  }

  /** v1beta1 keeps the newer conditions apart from its own. */
  function setUpToDate(machine, upToDate) {
    const [status, reason] = upToDate ? ["True", "UpToDate"] : ["False", "NotUpToDate"];
    if ((machine.status?.v1beta2 ?? machine.status)?.conditions?.[0].status === status) return undefined;
    const conditions = [{ type: "UpToDate", status, reason }];
    const own = [{ type: "Ready", status: "True" }];
    return api.patchStatus(
      machine,
      version === "v1beta1" ? { conditions: own, v1beta2: { conditions } } : { conditions },
    );
  }

  return {
    setUpToDate,
    list: () => api.list(collection),
    /** Machines that were deleted with no mark: the controller's own choice. */
    picked,
    /** One step towards `set.replicas`. Like the real one, it counts Machines that are being deleted. */
    async reconcile(set, machines) {
      const surplus = machines.length - set.replicas;
      // A MachinePool's infrastructure provider may only set the size of the cloud's own group.
      const rankOf = set.ignoresMarks ? (machine) => Number(!isDeleting(machine)) : rank;
      const ranked = machines.toSorted(
        (a, b) => rankOf(a) - rankOf(b) || a.metadata.name.localeCompare(b.metadata.name),
      );
      const victims = ranked.slice(0, Math.max(0, surplus)).filter((machine) => !isDeleting(machine));
      picked.push(...victims.filter((machine) => !isMarked(machine)).map(({ metadata }) => metadata.name));
      const changes = await Promise.all([
        ...Array.from({ length: set.createsNone ? 0 : -surplus }, () => create(set)),
        ...machines.map((machine) => (victims.includes(machine) ? api.delete(machine) : advance(machine, set))),
      ]);
      return changes.some(Boolean);
    },
  };
}

export const idsOf = (machines) =>
  machines.filter((machine) => !isDeleting(machine)).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);

/** Ways to drive `step`, which resolves to whether it changed anything. Steps never overlap. */
export function stepper(step) {
  let queue = Promise.resolve();
  let running;
  let stopped = false;
  const next = () => (queue = queue.then(step));
  return {
    step: next,
    async settle() {
      while (await next());
    },
    /** Acts by itself from now on. */
    run(everyMs = 250) {
      running = (async () => {
        while (!stopped) await Promise.all([next(), sleep(everyMs)]);
      })();
    },
    async stop() {
      stopped = true;
      await running;
    },
  };
}
