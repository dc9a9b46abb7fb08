/** What the flags say about reaching the cluster and the cloud. */

import type { KubeConnection } from "../kube/connection.ts";
import type { ProviderFlags } from "../providers/context.ts";
import type { Flags } from "./flags/parse.ts";
import { PROTOBUF } from "./flags/process.ts";
import { FLAGS } from "./flags/table.ts";

export function rateLimitFrom(flags: Flags): KubeConnection["rateLimit"] {
  const asked = flags.given.has("kube-client-qps") || flags.given.has("kube-client-burst");
  if (!asked || flags["kube-client-qps"] < 0) return undefined;
  // As in client-go, zero stands for the default.
  const orDefault = (name: "kube-client-qps" | "kube-client-burst"): number =>
    flags[name] || Number(FLAGS[name].fallback);
  return { qps: orDefault("kube-client-qps"), burst: orDefault("kube-client-burst") };
}

export const connectionFrom = (flags: Flags): KubeConnection => ({
  kubeconfig: flags.kubeconfig || undefined,
  server: flags.kubeconfig ? undefined : flags.kubernetes || undefined,
  rateLimit: rateLimitFrom(flags),
  protobuf: flags["kube-api-content-type"] === PROTOBUF,
  userAgent: flags["user-agent"],
});

export const providerFlagsFrom = (flags: Flags): ProviderFlags => ({
  cloudProvider: flags["cloud-provider"],
  cloudConfig: flags["cloud-config"],
  clusterName: flags["cluster-name"],
  nodes: flags.nodes,
  nodeGroupAutoDiscovery: flags["node-group-auto-discovery"],
  regional: flags.regional,
  awsUseStaticInstanceList: flags["aws-use-static-instance-list"],
  awsInterruptionQueue: flags["aws-interruption-queue"],
  dryRun: flags["dry-run"],
  clusterapiCloudConfigAuthoritative: flags["clusterapi-cloud-config-authoritative"],
  nodeAutoprovisioningEnabled: flags["node-autoprovisioning-enabled"],
  userAgent: flags["user-agent"],
});
