/** From the command line to a situation. Nothing here can write, to the cluster or to the cloud. */
import { existsSync } from "node:fs";
import { readFiles } from "../../inspect/dump.ts";
import { discoverGroups, type GroupReading, publishedIn, withBounds } from "../../inspect/groups/discover.ts";
import { type LiveSighting, readLive } from "../../inspect/live.ts";
import type { Progress, Sighting, Situation } from "../../inspect/situation.ts";
import type { SavedSituation } from "../../inspect/snapshot-file.ts";
import { defaultKubeconfig } from "../../kube/auth/server.ts";
import { createClient } from "../../kube/client.ts";
import type { KubeConnection } from "../../kube/connection.ts";
import { MINUTE_MS } from "../../model/duration.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import { EMPTY_POLICY } from "../../model/policy.ts";
import { readPolicy } from "../../policy/watch.ts";
import { systemClock as clock } from "../../ports/clock.ts";
import { silentLog } from "../../ports/log.ts";
import { loadProvider } from "../../providers/registry.ts";
import { schedulerNotes } from "../../report/wording/scheduler.ts";
import { awaitsCel, loadCel } from "../../scheduling/devices/selectors.ts";
import { connectionFrom, providerFlagsFrom } from "../connection.ts";
import { controlPlaneFrom } from "../control-plane.ts";
import type { Flags } from "../flags/parse.ts";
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

export async function readCluster(flags: SourceFlags, progress: Progress): Promise<LiveSighting> {
  return readLive({
    client: await createClient({ ...connectionOf(flags), readOnly: true }, { clock }),
    clock,
    signal: new AbortController().signal,
    progress,
    statusName: flags["status-config-map-name"],
    namespace: flags.namespace,
    searches: !flags.given.has("namespace"),
  });
}

export const readSource = (flags: SourceFlags, progress: Progress): Promise<Sighting | SavedSituation> =>
  flags.from.length > 0
    ? readFiles(flags.from, flags["status-config-map-name"], progress)
    : readCluster(flags, progress);

async function readCloud(flags: SourceFlags, { cluster }: Sighting, notes: string[]): Promise<GroupReading> {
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
    const groups = await provider.observe(AbortSignal.timeout(LONGEST_CLOUD_READ_MS)).finally(() => provider.close?.());
    return { cloud: provider.traits, groups };
  } catch (error) {
    throw new ProviderError(`the ${flags["cloud-provider"]} provider cannot be read: ${messageOf(error)}`);
  }
}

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
    origin: { ...saved.origin, notes: [...new Set(notes)] },
  };
}

export const loadSituation = async (flags: SourceFlags, progress: Progress): Promise<Situation> =>
  situationOf(flags, await readSource(flags, progress));
