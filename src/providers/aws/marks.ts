import type { AutoScalingGroup } from "@aws-sdk/client-auto-scaling";
import { digest } from "../../model/digest.ts";
import { tagsOf } from "./reading.ts";

/** The tag of a group that Bellows created. Its value is the model's name. */
export const MODEL_TAG = "kube-bellows/copy-of";

const LONGEST_NAME = 255;

export function copyName(model: string, instanceType: string): string {
  const name = `${model}-bellows-${instanceType}`;
  return name.length <= LONGEST_NAME ? name : `${digest(model)}-bellows-${instanceType}`;
}

/** The model, if Bellows created this group. The name must agree, as people clone groups with their tags. */
export function modelOf(asg: AutoScalingGroup): string | undefined {
  const model = tagsOf(asg)[MODEL_TAG];
  const type = asg.MixedInstancesPolicy?.LaunchTemplate?.Overrides?.[0]?.InstanceType;
  return model && type && asg.AutoScalingGroupName === copyName(model, type) ? model : undefined;
}
