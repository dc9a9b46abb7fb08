import type { CapacityQuota } from "../../model/capacity-quota.ts";
import { messageOf } from "../../model/errors.ts";
import type { Requirement } from "../../model/labels.ts";
import type { ApiLabelSelector, Quantities } from "./api.ts";
import { type ApiConditioned, conditioned } from "./batch.ts";
import { nameOf } from "./metadata.ts";
import { resourcesIn } from "./requests.ts";
import { labelSelector } from "./selectors.ts";

interface ApiCapacityQuota extends ApiConditioned {
  readonly spec?: { readonly selector?: ApiLabelSelector; readonly limits?: { readonly resources?: Quantities } };
  readonly status?: ApiConditioned["status"] & {
    readonly observedGeneration?: number;
    readonly used?: { readonly resources?: Quantities };
  };
}

const LABEL_NAME = /^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i;
const DNS_SUBDOMAIN = /^(?=.{1,253}$)[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*$/;

function isLabelKey(key: string): boolean {
  const slash = key.indexOf("/");
  return LABEL_NAME.test(key.slice(slash + 1)) && (slash < 0 || DNS_SUBDOMAIN.test(key.slice(0, slash)));
}

/** The API server does not validate a selector inside a custom resource. */
function validate({ key, operator, values }: Requirement): void {
  if (!isLabelKey(key)) throw new Error(`"${key}" is not a label key`);
  if (operator === "Gt" || operator === "Lt") throw new Error(`${operator} on ${key} is not a label selector operator`);
  const needsValues = operator === "In" || operator === "NotIn";
  if (needsValues !== values.length > 0)
    throw new Error(`${operator} on ${key} ${needsValues ? "needs values" : "takes no values"}`);
  const wrong = values.find((value) => value !== "" && !LABEL_NAME.test(value));
  if (wrong !== undefined) throw new Error(`"${wrong}" is not a label value`);
}

function specOf({ spec }: ApiCapacityQuota): Pick<CapacityQuota, "selector" | "limits" | "invalid"> {
  let field = "spec.selector";
  try {
    const selector = labelSelector(spec?.selector) ?? [];
    selector.forEach(validate);
    field = "spec.limits.resources";
    const stated = spec?.limits?.resources;
    if (typeof stated !== "object" || !stated) throw new Error("it must map resource names to quantities");
    return { selector, limits: resourcesIn(stated) };
  } catch (error) {
    return { selector: [], limits: {}, invalid: `${field}: ${messageOf(error)}` };
  }
}

export function projectCapacityQuota(object: ApiCapacityQuota): CapacityQuota {
  const { observedGeneration, used } = object.status ?? {};
  const quantities = Object.entries(used?.resources ?? {}).map(([name, amount]) => [name, String(amount)] as const);
  return {
    ...conditioned(object),
    key: nameOf(object),
    namespace: "",
    generation: object.metadata?.generation ?? 0,
    ...specOf(object),
    status: { observedGeneration, used: used && Object.fromEntries(quantities) },
  };
}
