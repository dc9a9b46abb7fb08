import type { Cluster } from "../model/cluster.ts";
import { labelOf, type Selector, selects } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Pod } from "../model/pod.ts";
import type { Hosts, Seat, Sign } from "./host.ts";
import { obtain } from "./memo.ts";
import { leastBy, PodSelectorIndex } from "./selector-index.ts";
import { PodTally } from "./tally.ts";

/** Which pods to count, and by which node label. */
export interface Question {
  readonly selector: Selector | undefined;
  /** No pod outside these counts; absent when any may. */
  readonly namespaces: readonly string[] | undefined;
  readonly topologyKey: string;
  /** Asked about pods that match the selector. */
  readonly counts: (pod: Pod, node: Node) => boolean;
}

interface Answer {
  readonly question: Question;
  readonly tally: PodTally;
}

function count({ question, tally }: Answer, pod: Pod, node: Node, sign: Sign): void {
  if (selects(question.selector, pod.labels) && question.counts(pod, node)) {
    tally.add(labelOf(node.labels, question.topologyKey), sign);
  }
}

/** Counts of pods by topology domain. Each is taken when first asked for, and follows every move from then on. */
export class Census {
  readonly #cluster: Cluster;
  readonly #hosts: Hosts;
  readonly #answers = new Map<string, Answer>();
  readonly #bySelector = new PodSelectorIndex<Answer>();
  readonly #seatsByLabel = new Map<string, Map<string, Set<Seat>>>();

  constructor(cluster: Cluster, hosts: Hosts) {
    this.#cluster = cluster;
    this.#hosts = hosts;
  }

  /** Questions with equal ids must be equal: they share a tally. */
  tally(id: string, question: Question): PodTally {
    return obtain(this.#answers, id, () => this.#answer(question)).tally;
  }

  moved(pod: Pod, node: Node, sign: Sign): void {
    if (this.#answers.size === 0) return;
    this.#bySelector.visit(pod.shape.namespace, pod.labels, (answer) => count(answer, pod, node, sign));
  }

  seated(seat: Seat, sign: Sign): void {
    if (this.#seatsByLabel.size === 0) return;
    for (const key in seat.pod.labels) {
      const index = this.#seatsByLabel.get(key);
      if (index) file(index, key, seat, sign);
    }
  }

  #answer(question: Question): Answer {
    const answer = { question, tally: new PodTally() };
    const { selector, namespaces } = question;
    if (!selector) return answer;
    this.#bySelector.add(selector, namespaces, answer);
    for (const pod of this.#cluster.boundPodsMatching(selector)) {
      if (namespaces && !namespaces.includes(pod.shape.namespace)) continue;
      const host = this.#hosts.keeping(pod);
      if (host) count(answer, pod, host.node, 1);
    }
    for (const { pod, host } of this.#seatsNear(selector)) count(answer, pod, host.node, 1);
    return answer;
  }

  #seatsNear(selector: Selector): Seat[] {
    const narrowest = leastBy(selector, (key, value) => this.#seatsBy(key).get(value)?.size ?? 0);
    if (!narrowest) return this.#allSeats();
    const index = this.#seatsBy(narrowest.key);
    return [...new Set(narrowest.values)].flatMap((value) => [...(index.get(value) ?? [])]);
  }

  #seatsBy(key: string): Map<string, Set<Seat>> {
    return obtain(this.#seatsByLabel, key, () => {
      const index = new Map<string, Set<Seat>>();
      for (const seat of this.#allSeats()) file(index, key, seat, 1);
      return index;
    });
  }

  #allSeats(): Seat[] {
    return [...this.#hosts.all()].flatMap((host) => host.seats);
  }
}

function file(index: Map<string, Set<Seat>>, key: string, seat: Seat, sign: Sign): void {
  const value = labelOf(seat.pod.labels, key);
  if (value === undefined) return;
  if (sign > 0) obtain(index, value, () => new Set()).add(seat);
  else index.get(value)?.delete(seat);
}
