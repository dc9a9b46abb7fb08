import { type Labels, labelOf, type Requirement, type Selector } from "../model/labels.ts";
import { getOrCreate } from "./memo.ts";

interface Bucket<Item> {
  readonly byValue: Map<string, Item[]>;
  readonly anyValue: Item[];
}

/** Finds, for a set of labels, the few items whose selectors could match. Each item is filed under one requirement. */
export class SelectorIndex<Item> {
  readonly #byKey = new Map<string, Bucket<Item>>();
  readonly #unfiled: Item[] = [];

  add(selector: Selector, item: Item): void {
    const requirement = this.#lowestSpreadScore(selector) ?? selector.find(({ operator }) => operator === "Exists");
    if (!requirement) {
      this.#unfiled.push(item);
      return;
    }
    const shelf = getOrCreate(this.#byKey, requirement.key, () => ({ byValue: new Map(), anyValue: [] }));
    if (requirement.operator === "Exists") shelf.anyValue.push(item);
    else for (const value of new Set(requirement.values)) getOrCreate(shelf.byValue, value, () => []).push(item);
  }

  /** Visits, once each, all items that match and some that do not. */
  visit(labels: Labels, visitor: (item: Item) => void): void {
    this.#unfiled.forEach(visitor);
    for (const key in labels) {
      const shelf = this.#byKey.get(key);
      shelf?.anyValue.forEach(visitor);
      shelf?.byValue.get(labelOf(labels, key) ?? "")?.forEach(visitor);
    }
  }

  #lowestSpreadScore(selector: Selector): Requirement | undefined {
    return leastBy(selector, (key, value) => this.#byKey.get(key)?.byValue.get(value)?.length ?? 0);
  }
}

/** The `In` requirement whose values have the smallest total size. */
export function leastBy(selector: Selector, sizeOf: (key: string, value: string) => number): Requirement | undefined {
  let best: Requirement | undefined;
  let smallest = Infinity;
  for (const requirement of selector) {
    if (requirement.operator !== "In") continue;
    const size = requirement.values.reduce((total, value) => total + sizeOf(requirement.key, value), 0);
    if (size < smallest) [best, smallest] = [requirement, size];
  }
  return best;
}

/** A `SelectorIndex` of pod selectors for each namespace, as workloads in many namespaces share their labels. */
export class PodSelectorIndex<Item> {
  readonly #byNamespace = new Map<string | undefined, SelectorIndex<Item>>();

  /** Without `namespaces`, the item may match in any. */
  add(selector: Selector, namespaces: readonly string[] | undefined, item: Item): void {
    for (const namespace of new Set(namespaces ?? [undefined])) {
      getOrCreate(this.#byNamespace, namespace, () => new SelectorIndex()).add(selector, item);
    }
  }

  visit(namespace: string, labels: Labels, visitor: (item: Item) => void): void {
    this.#byNamespace.get(namespace)?.visit(labels, visitor);
    this.#byNamespace.get(undefined)?.visit(labels, visitor);
  }
}
