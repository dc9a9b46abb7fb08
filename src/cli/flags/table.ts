import { FEATURES } from "./features.ts";
import type { FlagTopic } from "./flag.ts";
import { INTERNALS } from "./internals.ts";
import { KUBERNETES, LOGGING, REPORTING } from "./process.ts";
import { BALANCING, CLOUD, DRAINING, GROWING, LIMITS, NODE_HEALTH, SHRINKING } from "./scaling.ts";

/** Every flag of the autoscaler, in the order of the help. */
export const TOPICS = [
  { title: "Cloud and node groups", flags: CLOUD },
  { title: "Limits", flags: LIMITS },
  { title: "Growing", flags: GROWING },
  { title: "Balancing", flags: BALANCING },
  { title: "Shrinking", flags: SHRINKING },
  { title: "Draining", flags: DRAINING },
  { title: "Node health", flags: NODE_HEALTH },
  { title: "Optional features", flags: FEATURES },
  { title: "Kubernetes and the lease", flags: KUBERNETES },
  { title: "Status, metrics and health", flags: REPORTING },
  { title: "Logs", flags: LOGGING },
  { title: "Cluster Autoscaler's internals", flags: INTERNALS },
] satisfies FlagTopic[];

export const FLAGS = {
  ...CLOUD,
  ...LIMITS,
  ...GROWING,
  ...BALANCING,
  ...SHRINKING,
  ...DRAINING,
  ...NODE_HEALTH,
  ...FEATURES,
  ...KUBERNETES,
  ...REPORTING,
  ...LOGGING,
  ...INTERNALS,
};
