import { once } from "node:events";
import { createServer } from "node:net";
import { hostname } from "node:os";
import type { KubeClient } from "../kube/client.ts";
import { leadWhile, type Renewer } from "../kube/lease.ts";
import { digest } from "../model/digest.ts";
import type { ClusterPort } from "../ports/cluster.ts";
import type { Log } from "../ports/log.ts";
import type { Flags } from "./flags/parse.ts";

export interface LeadershipContext {
  readonly client: KubeClient;
  readonly cluster: Pick<ClusterPort, "recordEvent">;
  readonly log: Log;
  readonly renewer: Renewer;
  /** Hears the refusal while a right on the lease is missing, and undefined otherwise. */
  readonly onRefusal: (refusal: string | undefined) => void;
}

/**
 * The hostname, as for Cluster Autoscaler, so that a restarted container resumes its lease at once. Two processes
 * under one name would both lead, so the name is claimed with an abstract socket, which dies with its process.
 */
export async function claimIdentity(lease: string): Promise<string> {
  const claim = createServer((socket) => socket.destroy()).unref();
  try {
    await once(claim.listen(`\0bellows-${digest(lease)}`), "listening");
    return hostname();
  } catch {
    return `${hostname()}_${process.pid}`;
  }
}

/** Runs `work` as the leader. Its signal aborts when `stop` does, or as soon as the lease may be lost. */
export async function asLeader(
  flags: Flags,
  { client, cluster, log, renewer, onRefusal }: LeadershipContext,
  stop: AbortSignal,
  work: (leading: AbortSignal) => Promise<void>,
): Promise<"stopped" | "lost"> {
  if (!flags["leader-elect"] || flags["dry-run"]) return work(stop).then(() => "stopped");
  const [namespace, name] = [flags.namespace, flags["leader-elect-resource-name"]];
  const identity = await claimIdentity(`${client.server} ${namespace}/${name}`);
  const timing = {
    leaseMs: flags["leader-elect-lease-duration"],
    renewMs: flags["leader-elect-renew-deadline"],
    retryMs: flags["leader-elect-retry-period"],
  };
  return leadWhile({ client, namespace, name, identity, log, renewer, onRefusal, ...timing }, stop, (leading) => {
    const about = { apiVersion: "coordination.k8s.io/v1", kind: "Lease", namespace, name };
    cluster.recordEvent({ about, type: "Normal", reason: "LeaderElection", message: `${identity} became leader` });
    return work(leading);
  });
}
