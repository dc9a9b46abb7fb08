/** ResourceClaims of resource.k8s.io/v1. */
import type { Allocation, ClaimSpec, DeviceConstraint, DeviceRequest, ResourceClaim } from "../../model/devices.ts";
import type { Toleration } from "../../model/taints.ts";
import type { ApiObject } from "../wire/format.ts";
import type { ApiNodeSelector } from "./api.ts";
import { type ApiQuantities, type ApiSelectors, expressionsOf, quantitiesOf, unknownField } from "./device-fields.ts";
import { controllerOf, oneOf, pathOf } from "./metadata.ts";
import { nodeSelector } from "./selectors.ts";
import { NONE, orNone, share } from "./share.ts";

interface ApiRequest {
  readonly name?: string;
  readonly deviceClassName?: string;
  readonly selectors?: ApiSelectors;
  readonly allocationMode?: string;
  readonly count?: number;
  readonly adminAccess?: boolean;
  readonly tolerations?: readonly Partial<Toleration>[];
  readonly capacity?: { readonly requests?: ApiQuantities };
}

interface ApiClaimSpec {
  readonly devices?: {
    readonly requests?: readonly {
      readonly name?: string;
      readonly exactly?: ApiRequest;
      readonly firstAvailable?: readonly ApiRequest[];
    }[];
    readonly constraints?: readonly {
      readonly requests?: readonly string[];
      readonly matchAttribute?: string;
      readonly distinctAttribute?: string;
    }[];
  };
}

interface ApiResult {
  readonly request?: string;
  readonly driver?: string;
  readonly pool?: string;
  readonly device?: string;
  readonly adminAccess?: boolean;
  readonly shareID?: string;
  readonly consumedCapacity?: ApiQuantities;
}

interface ApiAllocation {
  readonly nodeSelector?: ApiNodeSelector;
  readonly devices?: { readonly results?: readonly ApiResult[] };
}

interface ApiResourceClaim extends ApiObject {
  readonly spec?: ApiClaimSpec;
  readonly status?: {
    readonly allocation?: ApiAllocation;
    readonly reservedFor?: readonly { readonly apiGroup?: string; readonly resource?: string; readonly uid?: string }[];
  };
}

const EXTENDED_RESOURCE_CLAIM = "resource.kubernetes.io/extended-resource-claim";

const unknownInRequest = unknownField(
  "name deviceClassName selectors allocationMode count adminAccess tolerations capacity",
);
const unknownInConstraint = unknownField("requests matchAttribute distinctAttribute");

function projectRequest(name: string, request: ApiRequest): DeviceRequest {
  const { deviceClassName = "", allocationMode, count = 1, adminAccess = false, tolerations } = request;
  if (!Number.isInteger(count) || count < 0) throw new Error(`the count of request ${name} is no whole number`);
  return {
    name,
    className: deviceClassName,
    selectors: expressionsOf(request.selectors),
    count: allocationMode === "All" ? "all" : count || 1,
    adminAccess,
    tolerations: orNone(
      tolerations?.map(({ key = "", operator = "Equal", value = "", effect = "" }) => ({
        key,
        operator,
        value,
        effect,
      })),
    ),
    capacity: request.capacity?.requests && quantitiesOf(request.capacity.requests),
  };
}

function unmodelledIn({ devices: { requests = NONE, constraints = NONE } = {} }: ApiClaimSpec): string | undefined {
  if (requests.some(({ exactly, firstAvailable }) => !exactly && !firstAvailable?.length)) {
    return "an unknown kind of request";
  }
  if (constraints.some((each) => !each.matchAttribute && !each.distinctAttribute)) {
    return "an unknown kind of constraint";
  }
  const exact = requests.flatMap((each) => each.exactly ?? each.firstAvailable ?? []);
  const mode = exact.find(({ allocationMode }) => allocationMode && !oneOf(["ExactCount", "All"], allocationMode));
  return mode ? `allocationMode ${mode.allocationMode}` : (unknownInRequest(exact) ?? unknownInConstraint(constraints));
}

function projectClaimSpec(spec: ApiClaimSpec): ClaimSpec {
  const { requests = NONE, constraints = NONE } = spec.devices ?? {};
  return share({
    requests: requests.map(({ name = "", exactly, firstAvailable = NONE }) =>
      exactly
        ? [projectRequest(name, exactly)]
        : firstAvailable.map((alternative) => projectRequest(`${name}/${alternative.name}`, alternative)),
    ),
    constraints: constraints.map(
      ({ matchAttribute, distinctAttribute = "", requests: named }): DeviceConstraint => ({
        kind: matchAttribute ? "match" : "distinct",
        attribute: matchAttribute ?? distinctAttribute,
        requests: orNone(named),
      }),
    ),
    unmodelled: unmodelledIn(spec),
  });
}

const idOf = ({ driver, pool, device }: ApiResult): string => [driver, pool, device].join("/");

function projectAllocation(allocation: ApiAllocation): Allocation {
  const results = allocation.devices?.results ?? NONE;
  const taken = results.filter(({ adminAccess }) => !adminAccess);
  const shares = taken
    .filter(({ shareID }) => shareID)
    .map((result) => ({ id: idOf(result), consumed: quantitiesOf(result.consumedCapacity ?? {}) }));
  const alternatives = results.flatMap(({ request }) => (request?.includes("/") ? request : []));
  return {
    devices: orNone(taken.filter(({ shareID }) => !shareID).map(idOf)),
    shares: shares.length > 0 ? shares : undefined,
    alternatives: alternatives.length > 0 ? share(alternatives) : undefined,
    nodeSelector: nodeSelector(allocation.nodeSelector),
  };
}

export function projectResourceClaim(claim: ApiResourceClaim): ResourceClaim {
  const { allocation, reservedFor = NONE } = claim.status ?? {};
  const pods = reservedFor.filter(({ apiGroup, resource }) => !apiGroup && resource === "pods");
  return {
    key: pathOf(claim),
    spec: projectClaimSpec(claim.spec ?? {}),
    deleting: Boolean(claim.metadata?.deletionTimestamp),
    ownerUid: controllerOf(claim)?.uid,
    allocation: allocation && projectAllocation(allocation),
    users: orNone(pods.map(({ uid = "" }) => uid)),
    heldByOther: pods.length < reservedFor.length,
    forExtendedResources: claim.metadata?.annotations?.[EXTENDED_RESOURCE_CLAIM] === "true" || undefined,
  };
}
