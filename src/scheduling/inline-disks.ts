import type { InlineDisk, PodShape } from "../model/pod.ts";
import { type MutableNodeInfo, perRevision } from "./node-info.ts";

const disksInUse = perRevision((host) => host.pods().flatMap((pod) => pod.shape.inlineDisks));

function clash(a: InlineDisk, b: InlineDisk): boolean {
  if (a.kind !== b.kind || a.id !== b.id || a.kind === "azure-disk") return false;
  return a.kind === "aws-ebs" || !(a.readOnly && b.readOnly);
}

export function takenDisk(shape: PodShape, host: MutableNodeInfo): InlineDisk | undefined {
  for (const wanted of shape.inlineDisks) for (const used of disksInUse(host)) if (clash(wanted, used)) return wanted;
  return undefined;
}
