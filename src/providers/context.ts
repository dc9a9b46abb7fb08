import type { KubeConnection } from "../kube/connection.ts";
import type { GroupOptions } from "../model/group.ts";
import type { Node } from "../model/node.ts";
import type { Clock } from "../ports/clock.ts";
import type { Log } from "../ports/log.ts";
import type { Provider } from "../ports/provider.ts";

/** The flags that providers read, under their own names. */
export interface ProviderFlags {
  readonly cloudProvider: string;
  readonly cloudConfig: string;
  readonly clusterName: string;
  readonly nodes: readonly string[];
  readonly nodeGroupAutoDiscovery: readonly string[];
  readonly regional: boolean;
  readonly awsUseStaticInstanceList: boolean;
  readonly awsInterruptionQueue: string;
  readonly dryRun: boolean;
  readonly clusterapiCloudConfigAuthoritative: boolean;
  readonly nodeAutoprovisioningEnabled: boolean;
  readonly userAgent: string;
}

export interface CloudCall {
  readonly operation: string;
  /** The HTTP or gRPC status, or "error" when there was no answer. */
  readonly status: string;
  readonly tookMs: number;
}

export interface ProviderContext {
  readonly flags: ProviderFlags;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** How the workload cluster is reached. */
  readonly kube: KubeConnection;
  readonly groupDefaults: GroupOptions;
  /** The workload cluster's nodes, by name. */
  readonly nodes: () => ReadonlyMap<string, Node>;
  readonly clock: Clock;
  readonly log: Log;
  /** Counts a call for the metrics. */
  readonly recordCall: (call: CloudCall) => void;
}

/** What each provider's `index.ts` exports as `createProvider`. Bad configuration throws an `InputError`. */
export type CreateProvider = (context: ProviderContext) => Promise<Provider>;
