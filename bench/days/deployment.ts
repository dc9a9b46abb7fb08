// A Deployment and its ReplicaSets on the simulator: rolling updates, and scale-in in the real controller's order.
import { selectorOf } from "../../src/model/labels.ts";
import { REVISION_LABEL } from "../../src/model/pod.ts";
import { pod as buildPod } from "../../src/simulator/builders.ts";
import { inScaleInOrder } from "../../src/simulator/scale-in.ts";
import { shuffle } from "../../src/simulator/shuffle.ts";
import { CONTROLLER_DELAY_MS } from "../../src/simulator/workloads.ts";

export class Deployment {
  namespace = "default";
  replicas = 0;
  #sim;
  #spec;
  #random;
  #made = 0;
  /** Oldest first, each as `{ template, wanted, pods }` with its pods' keys. */
  #sets = [];

  constructor(sim, name, spec) {
    this.name = name;
    this.labels = { app: name };
    this.#sim = sim;
    this.#spec = spec;
    this.#random = sim.world.random(`deployment ${name}`);
    const reconcileSoon = sim.clock.gathered(CONTROLLER_DELAY_MS, () => this.#reconcile());
    sim.world.onChange(({ kind, before }) => kind === "pods" && before?.labels.app === name && reconcileSoon());
    this.rollOut();
  }

  scale(replicas) {
    if (replicas === this.replicas) return;
    this.replicas = replicas;
    this.#reconcile();
  }

  rollOut() {
    const name = `${this.name}-${this.#made++}`;
    const labels = { ...this.labels, [REVISION_LABEL]: name };
    const template = buildPod(name, {
      ...this.#spec,
      labels,
      owner: { kind: "ReplicaSet", name },
      scheduling: "untried",
    });
    this.#sets.push({ template, wanted: 0, keys: [] });
    this.#reconcile();
  }

  #podsOf(set) {
    const pods = set.keys.flatMap((key) => this.#sim.state.get("pods", key) ?? []).filter((pod) => !pod.deletionMs);
    set.keys = pods.map(({ key }) => key);
    return pods;
  }

  /** A quarter may surge, rounded up, and a quarter be unavailable, rounded down. */
  #reconcile() {
    const [old, newest] = [this.#sets.slice(0, -1), this.#sets.at(-1)];
    const ready = this.#sets.flatMap((set) => this.#podsOf(set)).filter((pod) => pod.ready).length;
    let spare = ready - (this.replicas - Math.floor(this.replicas / 4));
    for (const set of old) {
      const healthy = Math.min(set.wanted, this.#podsOf(set).filter((pod) => pod.ready).length);
      set.wanted = healthy - Math.min(healthy, Math.max(0, spare));
      spare -= healthy - set.wanted;
    }
    const room = this.replicas + Math.ceil(this.replicas / 4) - old.reduce((total, { wanted }) => total + wanted, 0);
    newest.wanted = Math.min(this.replicas, Math.max(newest.wanted, room));
    for (const set of this.#sets) this.#resize(set);
    this.#sets = this.#sets.filter((set) => set === newest || set.wanted > 0);
  }

  #resize(set) {
    const { world, kubelets, clock } = this.#sim;
    const { template, wanted } = set;
    const key = `${this.namespace}/${template.name}`;
    if (world.state.get("replicasets", key)?.replicas !== wanted) {
      const { shape, labels } = template;
      world.put("replicasets", {
        key,
        replicas: wanted,
        selector: selectorOf(labels),
        template: wanted ? { shape, labels } : undefined,
      });
    }
    const pods = this.#podsOf(set);
    if (pods.length > wanted) {
      const related = this.#sets.flatMap((each) => this.#podsOf(each));
      const ordered = inScaleInOrder(shuffle(pods, this.#random), related, clock.now());
      for (const pod of ordered.slice(0, pods.length - wanted)) kubelets.terminate(pod);
    }
    for (let i = pods.length; i < wanted; i++) {
      const name = `${template.name}-${this.#made++}`;
      set.keys.push(`${this.namespace}/${name}`);
      world.put("pods", { ...template, key: set.keys.at(-1), name, createdMs: clock.now() });
    }
  }
}
