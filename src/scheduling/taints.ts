import type { Misfit } from "../model/misfit.ts";
import type { Node } from "../model/node.ts";
import type { PodShape } from "../model/pod.ts";
import type { Profile } from "../model/profile.ts";
import { type Taint, tolerates, UNSCHEDULABLE_TAINT } from "../model/taints.ts";

const CORDON: Taint = { key: UNSCHEDULABLE_TAINT, value: "", effect: "NoSchedule" };

export function barringTaint(shape: PodShape, node: Node): Taint | undefined {
  for (const taint of node.taints) {
    if (taint.effect !== "PreferNoSchedule" && !tolerates(shape.tolerations, taint)) return taint;
  }
  return undefined;
}

const cordonBars = (shape: PodShape, node: Node): boolean =>
  node.unschedulable && !tolerates(shape.tolerations, CORDON);

export function taintMisfit(shape: PodShape, node: Node, { disabledFilters }: Profile): Misfit | undefined {
  if (!disabledFilters.NodeUnschedulable && cordonBars(shape, node)) return { rule: "cordoned" };
  const taint = disabledFilters.TaintToleration ? undefined : barringTaint(shape, node);
  return taint && { rule: "taint", taint };
}
