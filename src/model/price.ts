/** What a machine is taken to cost where neither the cloud nor the policy file tells. */
import { type Labels, labelOf } from "./labels.ts";

export const DOLLARS_PER_HOUR = { core: 0.033, gib: 0.0045, gpu: 1 };
/** What is taken off the estimate for spot machines: less than is usual, so that a guess seldom beats a real price. */
export const SPOT_DISCOUNT = 0.5;

/** Labels whose value names the way in which a machine is bought. */
const PURCHASE_LABELS = [
  "eks.amazonaws.com/capacityType",
  "karpenter.sh/capacity-type",
  "cloud.google.com/gke-provisioning",
  "kubernetes.azure.com/scalesetpriority",
  "kubernetes.azure.com/priority",
  "node.kubernetes.io/lifecycle",
  "spotinst.io/node-lifecycle",
  "node-lifecycle",
  "lifecycle",
];
const SPOT_VALUE = /^(spot|ec2spot|preemptible)$/i;

/** Labels that only spot machines bear, some of them with no value. */
const SPOT_LABELS = [
  "cloud.google.com/gke-spot",
  "cloud.google.com/gke-preemptible",
  "cluster.x-k8s.io/interruptible",
  "machine.openshift.io/interruptible-instance",
  "node-role.kubernetes.io/spot-worker",
  "oci.oraclecloud.com/oke-is-preemptible",
];

const spotByLabels = new WeakMap<Labels, boolean>();

/** A pass asks this of every node, so the answer is kept. */
export function hasSpotLabel(labels: Labels): boolean {
  const known = spotByLabels.get(labels);
  if (known !== undefined) return known;
  const isSpot =
    PURCHASE_LABELS.some((key) => SPOT_VALUE.test(labelOf(labels, key) ?? "")) ||
    SPOT_LABELS.some((key) => (labelOf(labels, key) ?? "false") !== "false");
  spotByLabels.set(labels, isSpot);
  return isSpot;
}
