/** `bellows [flags]`: puts the parts together and runs the autoscaler. */

import { Controller } from "../../controller/controller.ts";
import { readOnly } from "../../controller/dry-run.ts";
import { GuardedCluster } from "../../controller/guarded-cluster.ts";
import { createClient } from "../../kube/client.ts";
import { KubeCluster } from "../../kube/cluster.ts";
import { unlessAborted } from "../../kube/exchange.ts";
import { certificateFileFault } from "../../kube/transport.ts";
import { checkRelease, followRelease, recordRelease } from "../../kube/versions.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import { optionalKindsOf } from "../../model/optional-kinds.ts";
import type { Policy } from "../../model/policy.ts";
import { watchPolicy } from "../../policy/watch.ts";
import { systemClock as clock } from "../../ports/clock.ts";
import type { ClusterPort } from "../../ports/cluster.ts";
import type { Log } from "../../ports/log.ts";
import type { Observer } from "../../ports/observer.ts";
import type { Provider, RemoteExpander } from "../../ports/provider.ts";
import type { ProviderContext } from "../../providers/context.ts";
import { loadProvider, PROVIDER_NAMES } from "../../providers/registry.ts";
import { allOf } from "../../report/observers.ts";
import { profileNotes } from "../../report/wording/scheduler.ts";
import { connectionFrom, providerFlagsFrom } from "../connection.ts";
import { controlPlaneFrom } from "../control-plane.ts";
import { type Flags, noticesAbout } from "../flags/parse.ts";
import { readFlag } from "../flags/syntax.ts";
import { oneOf } from "../flags/types.ts";
import { createHistory } from "../history.ts";
import { asLeader } from "../leadership.ts";
import { Liveness } from "../liveness/liveness.ts";
import { createLogger } from "../log/logger.ts";
import { createReporters } from "../reporters.ts";
import { settingsFrom } from "../settings.ts";
import { stopSignal, untilStopped } from "../signals.ts";
import { VERSION } from "../version.ts";

async function openProvider(flags: Flags, context: ProviderContext): Promise<Provider> {
  const provider = await loadProvider(context);
  if (!flags["node-autoprovisioning-enabled"] || (provider.factory && flags["autoprovisioning-model-group"]))
    return provider;
  provider.close?.();
  const lack = provider.factory
    ? "name the group that new ones copy in --autoprovisioning-model-group"
    : `the ${provider.traits.name} provider cannot create groups`;
  throw new InputError(`--node-autoprovisioning-enabled: ${lack}`);
}

async function openExpander(flags: Flags, { log, recordCall }: ProviderContext): Promise<RemoteExpander | undefined> {
  if (!flags.expander.includes("grpc")) return undefined;
  const { createRemoteExpander } = await import("../../providers/externalgrpc/expander.ts");
  return createRemoteExpander({
    url: flags["grpc-expander-url"],
    certPath: flags["grpc-expander-cert"],
    log,
    recordCall,
  });
}

async function autoscale(flags: Flags, log: Log, stop: AbortSignal): Promise<"stopped" | "lost"> {
  let controller: Controller | undefined;
  let settings = settingsFrom(flags);
  const applyPolicy = (policy: Policy): void => {
    settings = settingsFrom(flags, policy);
    controller?.wake();
  };
  if (flags["policy-file"]) {
    const currentPolicy = await watchPolicy(flags["policy-file"], { log, clock, onChange: applyPolicy }, stop);
    applyPolicy(currentPolicy());
  }

  const controlPlane = await controlPlaneFrom(flags);
  for (const note of profileNotes(controlPlane)) log.warn(note);
  const dryRun = flags["dry-run"];
  const kube = { ...connectionFrom(flags), readOnly: dryRun };
  const client = await createClient(kube, { clock });
  const statusName = flags["status-config-map-name"];
  const optionalKinds = optionalKindsOf(settings, controlPlane);
  const watched = new KubeCluster({ client, namespace: flags.namespace, statusName, optionalKinds, log, clock });
  watched.state.controlPlane = controlPlane;
  const troubles: Pick<Observer, "happened"> = { happened: (activity) => reporters.observer.happened(activity) };
  const cluster: ClusterPort = new GuardedCluster(watched, { clock, observer: troubles });

  let leaseRefusal: string | undefined;
  const reporters = await createReporters(flags, {
    cluster,
    clock,
    log,
    problem: () => cluster.problem(),
    missingRight: () => leaseRefusal ?? watched.missingRight(),
    history: await createHistory(flags, { cluster, clock, log, observer: troubles }),
  });
  const liveness = new Liveness({ client, log, userAgent: kube.userAgent, maxSilenceMs: flags["max-inactivity"] });
  await liveness.serve(flags.address, reporters.routes, stop);
  cluster.onChange(() => void liveness.consider(cluster.state));
  const slowPlans: Observer = {
    passed: ({ planningMs }) => void liveness.consider(cluster.state, planningMs),
    happened() {},
  };
  await reporters.serveDashboard(stop);

  recordRelease(cluster.state, await checkRelease(client, stop), log);
  void followRelease(cluster.state, { client, clock, log }, stop);

  const context: ProviderContext = {
    flags: providerFlagsFrom(flags),
    env: process.env,
    kube,
    groupDefaults: settings.groupDefaults,
    nodes: () => cluster.state.all("nodes"),
    clock,
    log,
    recordCall: (call) => reporters.metrics.recordCall(call),
  };
  const expander = await openExpander(flags, context);
  const provider = await unlessAborted(openProvider(flags, context), stop);

  // A standby watches nothing: the lists of a new leader must be younger than the last writes of the old one.
  async function control(leading: AbortSignal): Promise<void> {
    provider.prepare?.(leading);
    await cluster.start(leading);
    // The first plan is often the longest.
    await liveness.consider(cluster.state);
    if (cluster.state.controlPlane.minor === undefined)
      recordRelease(cluster.state, await checkRelease(client, leading), log);
    controller = new Controller({
      cluster,
      provider: dryRun ? readOnly(provider) : provider,
      expander,
      clock,
      log,
      observer: allOf([reporters.observer, slowPlans], log),
      settings: () => settings,
      scanIntervalMs: flags["scan-interval"],
      storesState: flags["write-status-configmap"] && !dryRun,
      statusName: `${flags.namespace}/${flags["status-config-map-name"]}`,
      dryRun,
    });
    await controller.run(leading);
  }

  async function keepBuffers(leading: AbortSignal): Promise<void> {
    if (!settings.batch.buffers.controller || dryRun) return;
    const { runBufferController } = await import("../../kube/buffers/controller.ts");
    await runBufferController({ client, cluster, clock, log }, leading);
  }

  async function keepQuotas(leading: AbortSignal): Promise<void> {
    if (!settings.limits.capacityQuotas || dryRun) return;
    const { runQuotaController } = await import("../../kube/capacity-quotas.ts");
    await runQuotaController({ client, cluster, clock, log }, leading);
  }

  const onRefusal = (refusal: string | undefined): void => void (leaseRefusal = refusal);
  try {
    return await asLeader(
      flags,
      { client, cluster, log, renewer: liveness.renew, onRefusal },
      stop,
      async (leading) => {
        // The lease is given up after this, so all must have ended, not only the first.
        await Promise.all(
          [control(leading), keepBuffers(leading), keepQuotas(leading), reporters.lead(leading)].map((work) =>
            untilStopped(work, leading),
          ),
        );
      },
    );
  } finally {
    expander?.close();
    provider.close?.();
  }
}

/** Resolves to the exit code: 0 after a signal, 1 after losing the lease or a fault of its own. */
export async function runAutoscaler(flags: Flags): Promise<number> {
  const providerName = readFlag("cloud-provider", oneOf(...PROVIDER_NAMES), flags["cloud-provider"]);
  const log = createLogger(flags);
  const stop = stopSignal(log);
  log.info(`Bellows ${VERSION} is starting with the ${providerName} provider.`, { version: VERSION });
  if (flags["dry-run"]) log.info("This is a dry run: it takes no lease and writes nothing.");
  for (const notice of noticesAbout(flags)) log.warn(notice);
  const untrusted = certificateFileFault(process.env);
  if (untrusted) log.warn(untrusted);
  try {
    return (await autoscale(flags, log, stop)) === "lost" ? 1 : 0;
  } catch (error) {
    if (stop.aborted) return 0;
    if (error instanceof InputError) throw error;
    log.error(`Bellows cannot go on: ${(error instanceof Error && error.stack) || messageOf(error)}`);
    return 1;
  } finally {
    log.flush();
  }
}
