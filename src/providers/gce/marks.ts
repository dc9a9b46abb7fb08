/** How groups that Bellows created are named and known again. A group has no labels, so its description is the mark. */
import { digest } from "../../model/digest.ts";
import type { ZonalName } from "./names.ts";

const MARK = /^Created by kube-bellows from (\S+) with machine type (\S+)$/;
// Leaves room for the digest and for an instance's suffix within the 63 characters of a name.
const LONGEST_STEM = 42;

export const markOf = (model: string, machineType: string): string =>
  `Created by kube-bellows from ${model} with machine type ${machineType}`;

export const isMark = (description: string | null | undefined): boolean => MARK.test(description ?? "");

export function copyName(model: string, machineType: string): string {
  const stem = `${model.slice(0, 20)}-${machineType}`.slice(0, LONGEST_STEM);
  return `${stem}-${digest(`${model} ${machineType}`).slice(-8)}`;
}

/** The group that this one is a copy of. The name must agree, since cloning a group by hand clones its description. */
export function modelOf(ref: ZonalName, description: string | null | undefined): ZonalName | undefined {
  const [, model, machineType] = MARK.exec(description ?? "") ?? [];
  return model && machineType && copyName(model, machineType) === ref.name ? { ...ref, name: model } : undefined;
}
