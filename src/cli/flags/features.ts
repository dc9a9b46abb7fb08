/** The flags of optional subsystems. */

import { feature, inert, own, tuning } from "./flag.ts";
import { gate } from "./formats.ts";
import { appending, bool, count, duration, listOf, string } from "./types.ts";

// biome-ignore format: one flag a line
export const FEATURES = {
  "grpc-expander-url": feature(string, "", "The host:port of the server that --expander=grpc asks."),
  "grpc-expander-cert": feature(string, "", "Path of the certificate that this server is trusted by."),
  "enable-provisioning-requests": feature(bool, "false", "Answer ProvisioningRequest objects."),
  "check-capacity-processor-instance": feature(string, "", "Answer only the check-capacity requests that name this processorInstance."),
  "provisioning-request-initial-backoff-time": feature(duration, "1m", "How long a request that cannot be met waits before it is tried again."),
  "provisioning-request-max-backoff-time": feature(duration, "10m", "The longest that this wait grows to."),
  "capacity-buffer-controller-enabled": feature(bool, "false", "Keep the status of CapacityBuffer objects up to date."),
  "capacity-buffer-pod-injection-enabled": feature(bool, "false", "Keep the spare room that CapacityBuffer objects ask for."),
  "capacity-quotas-enabled": feature(bool, "false", "Grow only within the limits of CapacityQuota objects, and keep their status up to date."),
  "enable-proactive-scaleup": feature(bool, "false", "Buy room for the pods that a ReplicaSet, Job or parallel StatefulSet wants and has yet to create."),
  "pod-injection-limit": feature(count, "5000", "Proactive scale-up plans for no more pods than this, those that wait included."),
  "node-autoprovisioning-enabled": feature(bool, "false", "Create a node group when none suits a pod, and delete it once it is empty. The provider must be able to."),
  "max-autoprovisioned-node-group-count": feature(count, "15", "The most groups that may be created in this way."),
  "autoprovisioning-model-group": own(string, "", "The id of the group whose settings a created group copies."),
  "scheduler-config-file": feature(string, "", "Path of the KubeSchedulerConfiguration that kube-scheduler runs with. Each pod follows the profile that its schedulerName names."),
  "feature-gates": tuning(appending(listOf(gate)), "", "The gates that kube-scheduler runs with, where they differ from the defaults of its release."),
  "debugging-snapshot-enabled": feature(bool, "false", "Serve a snapshot, as `bellows snapshot` writes it, at /snapshotz on --address. It shows the names of pods."),

  "enable-dynamic-resource-allocation": inert(feature(bool, "true", "Device claims are always taken into account where the cluster serves them.")),
  "enable-csi-node-aware-scheduling": inert(feature(bool, "false", "Volume attach limits always apply to planned nodes.")),
  "check-capacity-batch-processing": inert(feature(bool, "false", "Every pass considers all open requests.")),
  "async-node-groups": inert(feature(bool, "false", "Groups are always created and deleted in the background.")),
  "capacity-buffer-pod-dry-run-enabled": inert(feature(bool, "true", "A buffer's size is read from its pod template, and no pod is submitted.")),
};
