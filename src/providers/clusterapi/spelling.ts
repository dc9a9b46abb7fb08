import type { Group, Instance } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";

/** What names the machine in a provider id. The number that ends a scale set's id is unique only within the set. */
const essenceOf = (providerId: string): string =>
  providerId.includes("/virtualmachinescalesets/")
    ? providerId.slice(providerId.indexOf("/subscriptions/"))
    : providerId.slice(providerId.lastIndexOf("/") + 1);

/**
 * Gives each Machine its node's spelling of their provider id. An infrastructure provider may write `aws:////i-1`
 * where the node says `aws:///zone/i-1`, and the Machine would then pass for one that never joined, and be removed.
 */
export function withNodesSpelling(groups: readonly Group[], nodes: ReadonlyMap<string, Node>): readonly Group[] {
  const unclaimed = new Set([...nodes.values()].map(({ providerId }) => providerId.toLowerCase()));
  const unmatched = groups
    .flatMap(({ instances }) => instances)
    .filter(({ providerId }) => providerId && !unclaimed.delete(providerId.toLowerCase()));
  const spellings = new Map([...unclaimed].map((providerId) => [essenceOf(providerId), providerId]));
  const respelled = new Map<Instance, Instance>();
  for (const instance of unmatched) {
    const providerId = spellings.get(essenceOf(instance.providerId?.toLowerCase() ?? ""));
    if (providerId) respelled.set(instance, { ...instance, providerId });
  }
  if (respelled.size === 0) return groups;
  return groups.map((group) => ({ ...group, instances: group.instances.map((each) => respelled.get(each) ?? each) }));
}
