/** From the command line to a situation. Nothing here can write, to the cluster or to the cloud. */
import { existsSync } from "node:fs";
import { readFiles } from "../../inspect/dump.ts";
import { discoverGroups, type GroupReading, publishedIn, withBounds } from "../../inspect/groups/discover.ts";
import { type LiveSighting, readLive } from "../../inspect/live.ts";
import type { Progress, Sighting, Situation } from "../../inspect/situation.ts";
import type { SavedSituation } from "../../inspect/snapshot-file.ts";
import type { Scope } from "../../inspect/subject.ts";
import { defaultKubeconfig } from "../../kube/auth/server.ts";
import { createClient } from "../../kube/client.ts";
import type { KubeConnection } from "../../kube/connection.ts";
import type { Cluster } from "../../model/cluster.ts";
import { MINUTE_MS } from "../../model/duration.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import { EMPTY_POLICY } from "../../model/policy.ts";
import { readPolicy } from "../../policy/watch.ts";
import { systemClock as clock } from "../../ports/clock.ts";
import { silentLog } from "../../ports/log.ts";
import type { Provider } from "../../ports/provider.ts";
import { loadProvider } from "../../providers/registry.ts";
import { schedulerNotes } from "../../report/wording/scheduler.ts";
import { awaitsCel, loadCel } from "../../scheduling/devices/selectors.ts";
import { connectionFrom, providerFlagsFrom } from "../connection.ts";
import { controlPlaneFrom } from "../control-plane.ts";
import type { Flags } from "../flags/parse.ts";
import { FLAGS } from "../flags/table.ts";
import { overlay, plannerFlagsOf } from "../planner-flags.ts";
import { settingsFrom } from "../settings.ts";
import type { SourceFlags } from "./options.ts";

const LONGEST_CLOUD_READ_MS = 2 * MINUTE_MS;

/** The cloud could not be read. For `doctor` that is a finding. */
export class ProviderError extends InputError {}

/** As kubectl chooses: a kubeconfig if there is one, and in a pod without one the pod's own account. */
export function connectionOf(flags: SourceFlags): KubeConnection {
  const { env } = process;
  const connection = { ...connectionFrom(flags as Flags), context: flags.context || undefined };
  if (connection.kubeconfig ?? connection.server) return connection;
  const kubeconfig = defaultKubeconfig(env);
  if (env.KUBECONFIG || existsSync(kubeconfig)) return { ...connection, kubeconfig };
  if (env.KUBERNETES_SERVICE_HOST) return connection;
  throw new InputError(`there is no kubeconfig at ${kubeconfig}. Give --kubeconfig, or read a file with --from`);
}

export async function readCluster(
  flags: SourceFlags,
  progress: Progress,
  readsAdmission = false,
): Promise<LiveSighting> {
  return readLive({
    client: await createClient({ ...connectionOf(flags), readOnly: true }, { clock }),
    clock,
    signal: new AbortController().signal,
    progress,
    statusName: flags["status-config-map-name"],
    namespace: flags.namespace,
    searches: !flags.given.has("namespace") || flags.scope !== undefined,
    readsAdmission,
  });
}

export const readSource = (
  flags: SourceFlags,
  progress: Progress,
  readsAdmission = false,
): Promise<Sighting | SavedSituation> =>
  flags.from.length > 0
    ? readFiles(flags.from, flags["status-config-map-name"], progress)
    : readCluster(flags, progress, readsAdmission);

/** Opens the provider for reading only. What it warns of is added to `notes`. */
export async function withProvider<Result>(
  flags: SourceFlags,
  cluster: Cluster,
  notes: string[],
  use: (provider: Provider) => Promise<Result>,
): Promise<Result> {
  const note = (message: string): void => void notes.push(message);
  const kube = flags.from.length > 0 ? connectionFrom(flags as Flags) : connectionOf(flags);
  try {
    const provider = await loadProvider({
      flags: providerFlagsFrom(flags as Flags),
      env: process.env,
      kube: { ...kube, readOnly: true },
      groupDefaults: settingsFrom(flags as Flags).groupDefaults,
      nodes: () => cluster.all("nodes"),
      clock,
      log: { ...silentLog, warn: note, error: note },
      recordCall: () => {},
    });
    return await use(provider).finally(() => provider.close?.());
  } catch (error) {
    throw new ProviderError(`the ${flags["cloud-provider"]} provider cannot be read: ${messageOf(error)}`);
  }
}

const readCloud = (flags: SourceFlags, { cluster }: Sighting, notes: string[]): Promise<GroupReading> =>
  withProvider(flags, cluster, notes, async (provider) => ({
    cloud: provider.traits,
    groups: await provider.observe(AbortSignal.timeout(LONGEST_CLOUD_READ_MS)),
  }));

async function interpret(flags: SourceFlags, sighting: Sighting): Promise<SavedSituation> {
  const { cluster, nowMs } = sighting;
  const { setup, stored, notes: aboutBellows } = publishedIn(sighting);
  const notes = [...sighting.notes, ...aboutBellows];
  // The running process has asked the server for its release, which a dump only hints at.
  cluster.controlPlane = { ...cluster.controlPlane, ...setup?.controlPlane };
  const found = flags.given.has("cloud-provider")
    ? ({ reading: await readCloud(flags, sighting, notes), source: "provider", notes: [] } as const)
    : await discoverGroups(sighting, setup);
  return {
    snapshot: { ...found.reading, cluster },
    stored,
    nowMs,
    flags: setup?.flags ?? { values: {}, given: [] },
    admission: sighting.admission,
    policy: setup?.policy ?? EMPTY_POLICY,
    origin: { groups: found.source, running: setup !== undefined, notes: [...notes, ...found.notes] },
  };
}

/** Lays the flags that were typed over what was read. */
export async function situationOf(typed: SourceFlags, source: Sighting | SavedSituation): Promise<Situation> {
  const saved = "snapshot" in source ? source : await interpret(typed, source);
  const asksCloud = typed.given.has("cloud-provider");
  if (asksCloud && saved === source) throw new InputError("--cloud-provider: a snapshot holds its own groups");
  const { cluster } = saved.snapshot;
  cluster.controlPlane = await controlPlaneFrom(typed as Flags, cluster.controlPlane);
  if (awaitsCel(cluster)) await loadCel();
  const flags = overlay(saved.flags, typed as Flags);
  // A policy that an earlier release saved lacks the keys that came later.
  const policy = typed["policy-file"] ? await readPolicy(typed["policy-file"]) : { ...EMPTY_POLICY, ...saved.policy };
  const groups = asksCloud ? saved.snapshot.groups : withBounds(saved.snapshot.groups, typed.nodes);

  const others = (["policy-file", "scheduler-config-file", "feature-gates"] as const).filter(
    (name) => typed[name].length > 0,
  );
  const whatIf = [...plannerFlagsOf(typed as Flags).given, ...others];
  const notes = [...saved.origin.notes, ...schedulerNotes(cluster)];
  if (saved === source)
    notes.push(`This is the cluster as a snapshot of ${new Date(saved.nowMs).toISOString()} has it.`);
  if (whatIf.length > 0) notes.push(`The command line overrides --${whatIf.join(", --")}.`);
  const expander = flags.expander.filter((name) => name !== "grpc");
  if (expander.length < flags.expander.length)
    notes.push("The gRPC expander is not asked, and may choose other groups.");
  return {
    snapshot: { ...saved.snapshot, groups },
    stored: saved.stored,
    settings: settingsFrom({ ...flags, expander }, policy),
    nowMs: saved.nowMs,
    flags: plannerFlagsOf(flags),
    admission: saved.admission,
    origin: { ...saved.origin, notes: [...new Set(notes)] },
  };
}

/** The contexts of the kubeconfig in use. There are none with a file, or with a pod's own account. */
export async function contextsOf(flags: SourceFlags): Promise<{ names: string[]; namespace?: string | undefined }> {
  const { kubeconfig, context } = flags.from.length > 0 ? ({} as KubeConnection) : connectionOf(flags);
  return kubeconfig ? (await import("../../kube/auth/kubeconfig.ts")).readContexts(kubeconfig, context) : { names: [] };
}

/** `--namespace` is also the autoscaler's flag, so where the autoscaler runs it says no more than that. */
export async function scopeOf(flags: SourceFlags, source: Sighting | SavedSituation): Promise<Scope> {
  const { namespace, isShort, isAll } = flags.scope ?? {};
  if (isAll) return {};
  const homes = [FLAGS.namespace.fallback, "statusNamespace" in source && source.statusNamespace];
  return namespace && (isShort || !homes.includes(namespace))
    ? { only: namespace }
    : { preferred: (await contextsOf(flags)).namespace };
}

export const loadSituation = async (flags: SourceFlags, progress: Progress): Promise<Situation> =>
  situationOf(flags, await readSource(flags, progress));
