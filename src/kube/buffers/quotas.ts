/** Room that a namespace's ResourceQuotas would not let its pods use is not worth keeping. */
import { accumulate, amountOf, CPU, MEMORY, PODS, type Resources } from "../../model/resources.ts";
import type { ApiPodSpec, Quantities } from "../project/api.ts";
import { nameOf } from "../project/metadata.ts";
import { amountIn, effectiveRequests } from "../project/requests.ts";
import { withPodDefaults } from "../project/template.ts";
import type { ApiObject } from "../wire/format.ts";
import { timesWithin } from "./size.ts";

interface Scope {
  readonly scopeName: string;
  readonly operator: string;
  readonly values?: readonly string[];
}

export interface ApiQuota extends ApiObject {
  readonly spec?: {
    readonly hard?: Quantities;
    readonly scopes?: readonly string[];
    readonly scopeSelector?: { readonly matchExpressions?: readonly Scope[] };
  };
  readonly status?: { readonly used?: Quantities };
}

type Spec = ApiPodSpec & { readonly activeDeadlineSeconds?: number };

/** What one pod is charged, under each of the names that a quota may use. */
function chargeOf(spec: Spec): Resources {
  const limitsAsRequests = (containers: Spec["containers"] = []) =>
    containers.map((container) => ({ ...container, resources: { requests: container.resources?.limits ?? {} } }));
  const { requests } = effectiveRequests(withPodDefaults(spec), undefined);
  const { requests: limits } = effectiveRequests(
    { containers: limitsAsRequests(spec.containers), initContainers: limitsAsRequests(spec.initContainers) },
    undefined,
  );
  const under = (prefix: string, amounts: Resources): Resources =>
    Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [prefix + name, amount]));
  return { ...requests, ...under("requests.", requests), ...under("limits.", limits), [PODS]: 1, "count/pods": 1 };
}

function reachesOtherNamespaces({ affinity }: Spec): boolean {
  return [affinity?.podAffinity, affinity?.podAntiAffinity]
    .flatMap((rules) => [
      ...(rules?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
      ...(rules?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(({ podAffinityTerm }) => podAffinityTerm),
    ])
    .some((term) => term?.namespaces?.length || term?.namespaceSelector);
}

function isInScope({ scopeName, operator, values = [] }: Scope, spec: Spec, charge: Resources): boolean {
  const bestEffort = amountOf(charge, CPU) + amountOf(charge, MEMORY) === 0;
  const priorityClass = spec.priorityClassName ?? "";
  switch (scopeName) {
    case "Terminating":
    case "NotTerminating":
      return (spec.activeDeadlineSeconds !== undefined) === (scopeName === "Terminating");
    case "BestEffort":
    case "NotBestEffort":
      return bestEffort === (scopeName === "BestEffort");
    case "CrossNamespacePodAffinity":
      return reachesOtherNamespaces(spec);
    case "PriorityClass":
      if (operator === "In" || operator === "NotIn") return values.includes(priorityClass) === (operator === "In");
      return (priorityClass !== "") === (operator === "Exists");
    default:
      return false;
  }
}

function leftOf({ spec, status }: ApiQuota): Record<string, number> {
  const left = Object.entries(spec?.hard ?? {}).map(([name, hard]) => {
    const unit = name.replace(/^(requests|limits)\./, "");
    return [name, amountIn(unit, hard) - amountIn(unit, status?.used?.[name])] as const;
  });
  return Object.fromEntries(left);
}

/** What is left of one namespace's quotas, as its buffers take their shares in turn. */
export class Quotas {
  readonly #quotas: { name: string; scopes: Scope[]; left: Record<string, number> }[];

  constructor(quotas: readonly ApiQuota[]) {
    this.#quotas = quotas.map((quota) => ({
      name: nameOf(quota),
      scopes: [
        ...(quota.spec?.scopes ?? []).map((scopeName) => ({ scopeName, operator: "Exists" })),
        ...(quota.spec?.scopeSelector?.matchExpressions ?? []),
      ],
      left: leftOf(quota),
    }));
  }

  /** Takes as many of the wanted pods as the quotas allow, and names those that allow fewer. */
  take(spec: Spec, wanted: number): { readonly count: number; readonly limitedBy: readonly string[] } {
    const charge = chargeOf(spec);
    const binding = this.#quotas.filter(({ scopes }) => scopes.every((scope) => isInScope(scope, spec, charge)));
    const count = Math.min(wanted, ...binding.map(({ left }) => timesWithin(left, charge)));
    const limitedBy = binding.filter(({ left }) => timesWithin(left, charge) < wanted).map(({ name }) => name);
    for (const { left } of binding) {
      accumulate(left, Object.fromEntries(Object.entries(charge).filter(([name]) => name in left)), -count);
    }
    return { count, limitedBy };
  }
}
