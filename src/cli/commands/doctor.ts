import { type Finding, showFindings } from "../../inspect/doctor/finding.ts";
import { checkGroups } from "../../inspect/doctor/groups.ts";
import { checkPolicy } from "../../inspect/doctor/policy.ts";
import { checkRights } from "../../inspect/doctor/rights.ts";
import { checkScheduler } from "../../inspect/doctor/scheduler.ts";
import { checkSettings } from "../../inspect/doctor/settings.ts";
import { type Progress, planFor, type Situation } from "../../inspect/situation.ts";
import { createClient } from "../../kube/client.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import { optionalKindsOf } from "../../model/optional-kinds.ts";
import { counted } from "../../report/wording/phrases.ts";
import { controlPlaneFrom } from "../control-plane.ts";
import { own } from "../flags/flag.ts";
import type { Flags } from "../flags/parse.ts";
import { string, where } from "../flags/types.ts";
import { checkFlags, refusal } from "../inspection/check-flags.ts";
import { connectionOf, ProviderError, readCluster, readSource, situationOf, withProvider } from "../inspection/load.ts";
import { OUTPUT_OPTION, parseCommand, type SourceFlags } from "../inspection/options.ts";
import { print, withProgress } from "../inspection/terminal.ts";
import { settingsFrom } from "../settings.ts";

const account = where(string, (text) => /^([^/]+\/[^/]+)?$/.test(text), "is not NAMESPACE/NAME");

export const COMMAND = {
  usage: "bellows doctor [--service-account NAMESPACE/NAME] [options]",
  about:
    "Checks the flags, rights, access to the cloud, each group's template against its nodes, the policy file and the\n" +
    "scheduler's scoring. It exits 1 on a problem.",
  options: {
    "service-account": own(account, "", "Check the rights of the autoscaler's account, and not your own."),
    ...OUTPUT_OPTION,
  },
};

type DoctorFlags = SourceFlags & { readonly "service-account": string };

async function rightsIn(namespace: string, flags: DoctorFlags): Promise<Finding[]> {
  const connection = connectionOf(flags);
  const serviceAccount = flags["service-account"] || undefined;
  const inPod = !connection.kubeconfig && !connection.server;
  return checkRights({
    client: await createClient(connection),
    signal: new AbortController().signal,
    serviceAccount,
    scales: (serviceAccount !== undefined || inPod) && !flags["dry-run"],
    nominates: flags["nominate-nodes"],
    namespace,
    optionalKinds: optionalKindsOf(settingsFrom(flags as Flags), await controlPlaneFrom(flags as Flags)),
    leaseName: flags["leader-elect"] ? flags["leader-elect-resource-name"] : undefined,
    statusName: flags["write-status-configmap"] ? flags["status-config-map-name"] : undefined,
  });
}

function providerFinding({ snapshot: { cloud, groups }, origin }: Situation): Finding {
  const area = "Provider";
  if (origin.groups !== "provider" && origin.groups !== "bellows") {
    return {
      area,
      level: "skipped",
      message: "No Bellows is running. Give --cloud-provider and its flags to try the cloud",
    };
  }
  const reader = origin.groups === "bellows" ? "The running Bellows" : "This command";
  const readable = groups.filter(({ error }) => error === undefined).length;
  if (readable > 0) {
    const message = `${reader} reads ${counted(readable, "group")} from ${cloud.name}. The right to resize is not tried`;
    return { area, level: "ok", message };
  }
  const fix = "check --nodes, --node-group-auto-discovery and the cloud's credentials";
  return { area, level: "problem", message: `${reader} can read no group from ${cloud.name}`, fix };
}

async function autoprovisioningFindings(flags: DoctorFlags, { snapshot, origin }: Situation): Promise<Finding[]> {
  if (!flags["node-autoprovisioning-enabled"] || origin.groups !== "provider") return [];
  if (await withProvider(flags, snapshot.cluster, [], async ({ factory }) => factory !== undefined)) return [];
  return [refusal(`--node-autoprovisioning-enabled: the ${snapshot.cloud.name} provider cannot create groups`)];
}

async function examine(
  flags: DoctorFlags,
  progress: Progress,
): Promise<{ findings: Finding[]; situation?: Situation }> {
  const findings = await checkFlags(flags as Flags);
  const fromFile = flags.from.length > 0;
  // An account that cannot even list pods is what this command is for, so its rights are told first.
  const live = fromFile
    ? undefined
    : await readCluster(flags, progress).catch((error: unknown) => new InputError(messageOf(error)));
  if (live) findings.push(...(await rightsIn("namespace" in live ? live.namespace : flags.namespace, flags)));
  if (live instanceof InputError) {
    return { findings: [...findings, { area: "Groups", level: "problem", message: `Not checked: ${live.message}` }] };
  }
  try {
    const situation = await situationOf(flags, live ?? (await readSource(flags, progress)));
    const plan = planFor(situation);
    return {
      findings: [
        ...findings,
        ...(await autoprovisioningFindings(flags, situation)),
        providerFinding(situation),
        ...checkGroups(situation, plan),
        ...checkPolicy(situation, plan),
        ...checkSettings(situation, plan),
        ...checkScheduler(situation.snapshot.cluster),
      ],
      situation,
    };
  } catch (error) {
    if (!(error instanceof ProviderError)) throw error;
    const fix = "check the provider's flags and credentials";
    return {
      findings: [
        ...findings,
        { area: "Provider", level: "problem", message: error.message.replace(/^the/, "The"), fix },
      ],
    };
  }
}

export async function run(args: string[]): Promise<number> {
  const flags = parseCommand(COMMAND, args);
  if (!flags) return 0;
  const { findings, situation } = await withProgress((progress) => examine(flags, progress));
  print(flags.output, { value: { findings }, origin: situation?.origin, show: (page) => showFindings(page, findings) });
  return findings.some(({ level }) => level === "problem") ? 1 : 0;
}
