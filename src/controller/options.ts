import type { Settings } from "../model/settings.ts";
import type { Clock } from "../ports/clock.ts";
import type { ClusterPort } from "../ports/cluster.ts";
import type { Log } from "../ports/log.ts";
import type { Observer } from "../ports/observer.ts";
import type { Provider, RemoteExpander } from "../ports/provider.ts";

export interface ControllerOptions {
  /** Started and synced by the caller. */
  readonly cluster: ClusterPort;
  readonly provider: Provider;
  readonly expander?: RemoteExpander | undefined;
  readonly clock: Clock;
  readonly log: Log;
  readonly observer: Observer;
  /** Read anew for each pass, since the policy can change. */
  readonly settings: () => Settings;
  readonly scanIntervalMs: number;
  /** Whether the stored state is kept in the status ConfigMap. */
  readonly storesState: boolean;
  /** What warnings call that ConfigMap. */
  readonly statusName?: string | undefined;
  /** Awaited before each pass. A replay of a large cluster lets passes run only so often. */
  readonly beforePass?: ((signal: AbortSignal) => Promise<void>) | undefined;
  /** Plans are reported and not carried out. */
  readonly dryRun?: boolean | undefined;
}
