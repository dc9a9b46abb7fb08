import type { Node } from "../model/node.ts";
import { getOrCreate } from "./memo.ts";
import type { NodeInfos } from "./node-info.ts";
import { Tally } from "./tally.ts";

/** A node was added, removed or changed. Each change links to the previous one. */
interface NodeChange {
  readonly before: Node | undefined;
  readonly after: Node | undefined;
  readonly previous: NodeChange | undefined;
  readonly depth: number;
}

type DomainOf = (node: Node) => string | undefined;

interface NodeSet {
  readonly nodes: Tally;
  readonly domainOf: DomainOf;
  seen: NodeChange | undefined;
}

function apply({ nodes, domainOf }: NodeSet, gone: Node | undefined, come: Node | undefined): void {
  if (gone) nodes.add(domainOf(gone), -1);
  if (come) nodes.add(domainOf(come), 1);
}

/**
 * Counts the topology domains of a set of nodes. A count is updated only when it is read, so adding a node and rolling
 * it back costs nothing for the counts that are not read meanwhile.
 */
export class Domains {
  readonly #hosts: NodeInfos;
  readonly #pools = new Map<string, NodeSet>();
  #latest: NodeChange | undefined;

  constructor(hosts: NodeInfos) {
    this.#hosts = hosts;
  }

  record(before: Node | undefined, after: Node | undefined): void {
    this.#latest = { before, after, previous: this.#latest, depth: (this.#latest?.depth ?? 0) + 1 };
  }

  forgetLatest(): void {
    this.#latest = this.#latest?.previous;
  }

  /** `domainOf` returns undefined for a node outside the set. Calls with the same id must pass the same function. */
  count(id: string, domainOf: DomainOf): number {
    const pool = getOrCreate(this.#pools, id, () => this.#survey(domainOf));
    let [seen, due] = [pool.seen, this.#latest];
    while (seen !== due) {
      if (seen && seen.depth >= (due?.depth ?? 0)) {
        apply(pool, seen.after, seen.before);
        seen = seen.previous;
      } else if (due) {
        apply(pool, due.before, due.after);
        due = due.previous;
      }
    }
    pool.seen = this.#latest;
    return pool.nodes.size;
  }

  #survey(domainOf: DomainOf): NodeSet {
    const pool = { nodes: new Tally(), domainOf, seen: this.#latest };
    for (const { node } of this.#hosts.all()) apply(pool, undefined, node);
    return pool;
  }
}
