/** Which labels the next node will have. What is changed on a running node teaches nothing. */
import type { NodeTemplate } from "../../../model/group.ts";
import { HOSTNAME_LABEL, INSTANCE_TYPE_LABEL, type Labels, labelOf, ZONE_LABEL } from "../../../model/labels.ts";
import type { Node } from "../../../model/node.ts";
import type { Samples } from "./samples.ts";

/** A shorter name could be part of any value by chance. */
const SHORTEST_NAME = 6;

/** Whether the value is the node's name or its machine's id, as CSI drivers and CNIs write them. */
export function namesNode({ key, providerId }: Node, value: string): boolean {
  const names = [key, key.split(".")[0] ?? "", providerId.slice(providerId.lastIndexOf("/") + 1)];
  return names.some((name) => (name.length < SHORTEST_NAME ? name !== "" && value === name : value.includes(name)));
}

/** The cloud chooses these anew for each machine, so no number of equal nodes outweighs one that differs. */
const isChosenByCloud = (key: string): boolean =>
  key === ZONE_LABEL || key === INSTANCE_TYPE_LABEL || /\b(zone|instance-type)\b/.test(key);

const countWith = (nodes: readonly Node[], key: string, value: string | undefined): number =>
  nodes.filter(({ labels }) => labelOf(labels, key) === value).length;

/** At first, a value that all samples share. Later the known value stays until newly made nodes agree on another. */
function valueOfNext({ all, fresh, previous }: Samples, key: string): string | undefined {
  const newest = labelOf(all[0].labels, key);
  if (newest !== undefined && namesNode(all[0], newest)) return undefined;
  const sharing = countWith(all, key, newest);
  const isUnanimous = sharing === all.length && (sharing > 1 || !previous?.template.varyingLabels?.includes(key));
  if (!previous || isChosenByCloud(key)) return isUnanimous ? newest : undefined;

  const isOnFresh = (value: string | undefined): boolean => countWith(fresh, key, value) === fresh.length;
  const believed = labelOf(previous.template.labels, key);
  if (believed !== undefined && isOnFresh(believed)) return believed;
  return fresh.length > 0 && isOnFresh(newest) && (isUnanimous || sharing > 1) ? newest : undefined;
}

export function learnLabels(samples: Samples): Pick<NodeTemplate, "labels" | "varyingLabels"> {
  const { all, previous } = samples;
  const labels: [string, string][] = [];
  const varying: string[] = [];
  for (const key of new Set([...Object.keys(previous?.template.labels ?? {}), ...Object.keys(all[0].labels)])) {
    if (key === HOSTNAME_LABEL) continue;
    const value = valueOfNext(samples, key);
    if (value !== undefined) labels.push([key, value]);
    else if (countWith(all, key, undefined) === 0) varying.push(key);
  }
  return { labels: Object.fromEntries(labels), varyingLabels: varying.length > 0 ? varying : undefined };
}

/**
 * The labels of this node that the next one is not believed to have, and yet may: another node has the same value,
 * or the cloud chooses among a few.
 */
export function possibleLabels(node: Node, all: readonly Node[], believed: Labels): Labels {
  const isPossible = ([key, value]: [string, string]): boolean =>
    key !== HOSTNAME_LABEL &&
    labelOf(believed, key) !== value &&
    !namesNode(node, value) &&
    (isChosenByCloud(key) || countWith(all, key, value) > 1 || countWith(all, key, undefined) === all.length - 1);
  return Object.fromEntries(Object.entries(node.labels).filter(isPossible));
}
