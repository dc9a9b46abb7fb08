/** Asks the API server what an account may do. A review stores nothing, and every user may ask about themselves. */
import { bodyOf, type KubeClient } from "../../kube/client.ts";
import { KINDS, RESOURCES } from "../../kube/project/resources.ts";
import { servedResource } from "../../kube/versions.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import type { Kind } from "../../model/facts.ts";
import type { Finding } from "./finding.ts";

interface Need {
  readonly verbs: readonly string[];
  readonly group: string;
  readonly resource: string;
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
  /** Completes "without it ...". */
  readonly loss: string;
  readonly essential: boolean;
}

export interface RightsOptions {
  readonly client: KubeClient;
  readonly signal: AbortSignal;
  /** `namespace/name`. Absent for the credentials in use. */
  readonly serviceAccount: string | undefined;
  /** Whether the account is the autoscaler's, and so must be able to write. */
  readonly scales: boolean;
  readonly nominates: boolean;
  readonly namespace: string;
  readonly optionalKinds: readonly Kind[];
  /** Each is absent when it is not used. */
  readonly leaseName: string | undefined;
  readonly statusName: string | undefined;
}

async function readNeeds({ client, signal, namespace, optionalKinds }: RightsOptions): Promise<Need[]> {
  const watched = KINDS.filter((kind) => !RESOURCES[kind].optional || optionalKinds.includes(kind));
  const needs = watched.map(async (resource): Promise<Need[]> => {
    const served = await servedResource(client, resource, signal);
    if (!served) return [];
    const { apiVersion, essential = false, only } = served;
    const group = apiVersion.includes("/") ? (apiVersion.split("/")[0] ?? "") : "";
    if (only) return [{ verbs: ["get"], group, resource, namespace, name: only, essential, loss: "it is not read" }];
    const loss = essential ? "nothing is scaled" : "decisions that depend on them are cautious or wrong";
    return [{ verbs: ["list", "watch"], group, resource, essential, loss }];
  });
  return (await Promise.all(needs)).flat();
}

function* writeNeeds({ namespace, leaseName, statusName, nominates }: RightsOptions): Generator<Need> {
  const need = (verbs: string[], resource: string, loss: string, essential = true): Need => ({
    verbs,
    group: "",
    resource,
    loss,
    essential,
  });
  yield need(["get", "update"], "nodes", "no node is removed");
  yield need(["create"], "pods/eviction", "no node is drained");
  yield need(["create", "patch"], "events", "pods and nodes get no events", false);
  if (nominates) {
    const loss = "no pod is nominated";
    yield* [need(["get"], "pods", loss, false), need(["update"], "pods/status", loss, false)];
  }
  if (leaseName !== undefined) {
    const lease = { ...need(["create"], "leases", "Bellows never leads"), group: "coordination.k8s.io", namespace };
    yield* [lease, { ...lease, verbs: ["get", "update"], name: leaseName }];
  }
  if (statusName !== undefined) {
    const status = {
      ...need(["create"], "configmaps", "there is no status, and timers die with the process", false),
      namespace,
    };
    yield* [status, { ...status, verbs: ["get", "update"], name: statusName }];
  }
}

async function isAllowed(
  { client, signal, serviceAccount }: RightsOptions,
  need: Need,
  verb: string,
): Promise<boolean> {
  const [resource, subresource] = need.resource.split("/");
  const resourceAttributes = {
    verb,
    group: need.group,
    resource,
    subresource,
    namespace: need.namespace,
    name: need.name,
  };
  const [namespace, name] = serviceAccount?.split("/") ?? [];
  const subject = name && {
    user: `system:serviceaccount:${namespace}:${name}`,
    groups: ["system:authenticated", "system:serviceaccounts", `system:serviceaccounts:${namespace}`],
  };
  const kind = subject ? "SubjectAccessReview" : "SelfSubjectAccessReview";
  const body = { apiVersion: "authorization.k8s.io/v1", kind, spec: { resourceAttributes, ...subject } };
  const path = `/apis/${body.apiVersion}/${kind.toLowerCase()}s`;
  return bodyOf(await client.request<{ status: { allowed: boolean } }>("POST", path, { signal, body })).status.allowed;
}

async function lackedOf(options: RightsOptions, needs: readonly Need[]): Promise<Need[]> {
  const lacked = needs.map(async (need): Promise<Need> => {
    const allowed = await Promise.all(need.verbs.map((verb) => isAllowed(options, need, verb)));
    return { ...need, verbs: need.verbs.filter((_, i) => !allowed[i]) };
  });
  try {
    return (await Promise.all(lacked)).filter(({ verbs }) => verbs.length > 0);
  } catch (error) {
    throw new InputError(`cannot check rights at ${options.client.server}: ${messageOf(error)}`);
  }
}

export async function checkRights(options: RightsOptions): Promise<Finding[]> {
  const who = options.serviceAccount ? `Service account ${options.serviceAccount}` : "This account";
  const complaint = ({ verbs, group, resource, namespace, name, loss, essential }: Need): Finding => {
    const what = `${resource}${group && `.${group}`}${name ? ` ${name}` : ""}`;
    return {
      area: "Rights",
      level: essential ? "problem" : "warning",
      message: `${who} cannot ${verbs.join(" or ")} ${what}, so ${loss}`,
      fix: `grant ${verbs.join(" and ")} on ${what} in ${namespace ? `a Role of namespace ${namespace}` : "its ClusterRole"}`,
    };
  };
  const judge = (lacked: Need[], ability: string): Finding[] =>
    lacked.length > 0 ? lacked.map(complaint) : [{ area: "Rights", level: "ok", message: `${who} can ${ability}` }];

  const reading = judge(await lackedOf(options, await readNeeds(options)), "read all that Bellows reads");
  const lacked = await lackedOf(options, [...writeNeeds(options)]);
  if (options.scales || lacked.length === 0)
    return [...reading, ...judge(lacked, "make the writes that Bellows makes")];
  const message = `${who} cannot scale, and need not for the commands or a dry run. --service-account=NAMESPACE/NAME checks the autoscaler's own rights`;
  return [...reading, { area: "Rights", level: "skipped", message }];
}
