/** The objects of resource.k8s.io/v1. */
import type {
  Attribute,
  ClaimSpec,
  Device,
  DeviceClass,
  DeviceConstraint,
  DeviceRequest,
  ResourceClaim,
  ResourceSlice,
} from "../../model/devices.ts";
import type { Taint, Toleration } from "../../model/taints.ts";
import type { ApiObject } from "../wire/format.ts";
import type { ApiNodeSelector } from "./api.ts";
import { controllerOf, nameOf, oneOf, pathOf } from "./metadata.ts";
import { nodeSelector } from "./selectors.ts";
import { NONE, orNone, share, shareText } from "./share.ts";

type ApiSelectors = readonly { readonly cel?: { readonly expression?: string } }[];

interface ApiAttribute {
  readonly string?: string;
  readonly int?: number;
  readonly bool?: boolean;
  readonly version?: string;
}

interface ApiDevice {
  readonly name?: string;
  readonly attributes?: Readonly<Record<string, ApiAttribute>>;
  readonly capacity?: Readonly<Record<string, { readonly value?: string | number }>>;
  readonly taints?: readonly { readonly key?: string; readonly value?: string; readonly effect?: string }[];
  readonly consumesCounters?: readonly unknown[];
  readonly allowMultipleAllocations?: boolean;
}

interface ApiSlice extends ApiObject {
  readonly spec?: {
    readonly driver?: string;
    readonly pool?: { readonly name?: string; readonly generation?: number; readonly resourceSliceCount?: number };
    readonly nodeName?: string;
    readonly nodeSelector?: ApiNodeSelector;
    readonly allNodes?: boolean;
    readonly devices?: readonly ApiDevice[];
  };
}

interface ApiRequest {
  readonly name?: string;
  readonly deviceClassName?: string;
  readonly selectors?: ApiSelectors;
  readonly allocationMode?: string;
  readonly count?: number;
  readonly adminAccess?: boolean;
  readonly tolerations?: readonly Partial<Toleration>[];
  readonly capacity?: unknown;
}

export interface ApiClaimSpec {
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

interface ApiResourceClaim extends ApiObject {
  readonly spec?: ApiClaimSpec;
  readonly status?: {
    readonly allocation?: {
      readonly nodeSelector?: ApiNodeSelector;
      readonly devices?: {
        readonly results?: readonly { driver?: string; pool?: string; device?: string; adminAccess?: boolean }[];
      };
    };
    readonly reservedFor?: readonly { readonly apiGroup?: string; readonly resource?: string; readonly uid?: string }[];
  };
}

/** A selector of an unknown kind is an empty expression, which cannot be evaluated. */
const expressionsOf = (selectors: ApiSelectors | undefined): readonly string[] =>
  orNone(selectors?.map(({ cel }) => String(cel?.expression ?? "")));

export const projectDeviceClass = (object: ApiObject & { spec?: { selectors?: ApiSelectors } }): DeviceClass => ({
  key: nameOf(object),
  selectors: expressionsOf(object.spec?.selectors),
});

function attributeOf({ string, int, bool, version }: ApiAttribute): Attribute | undefined {
  if (version != null) return share({ version: String(version) });
  if (int != null && !Number.isInteger(int)) throw new Error(`the attribute value ${int} is no integer`);
  return string == null ? (int ?? bool) : shareText(String(string));
}

function projectDevice(driver: string, pool: string, device: ApiDevice): Device {
  const attributes = Object.entries(device.attributes ?? {}).map(([name, value]) => [name, attributeOf(value)]);
  const known = attributes.filter(([, value]) => value !== undefined);
  const capacity = Object.entries(device.capacity ?? {}).map(([name, { value }]) => [name, String(value)]);
  const taints = device.taints?.flatMap(({ key = "", value = "", effect: stated }): Taint[] => {
    const effect = oneOf(["NoSchedule", "NoExecute"], stated);
    return effect ? [{ key, value, effect }] : [];
  });
  const unmodelled = {
    consumesCounters: device.consumesCounters?.length,
    allowMultipleAllocations: device.allowMultipleAllocations,
    "an unknown type of attribute": known.length < attributes.length,
  };
  return {
    id: [pool, device.name].join("/"),
    driver,
    attributes: Object.fromEntries(known) as Device["attributes"],
    capacity: capacity.length > 0 ? share(Object.fromEntries(capacity) as Record<string, string>) : undefined,
    taints: taints?.length ? taints : undefined,
    unmodelled: Object.entries(unmodelled).find(([, used]) => used)?.[0],
  };
}

export function projectResourceSlice(slice: ApiSlice): ResourceSlice {
  const { driver, pool, nodeName, nodeSelector: selector, allNodes, devices = NONE } = slice.spec ?? {};
  if (!driver || !pool?.name) throw new Error("spec.driver or spec.pool.name is missing");
  const poolId = [driver, pool.name].join("/");
  return {
    key: nameOf(slice),
    pool: poolId,
    generation: pool.generation ?? 0,
    sliceCount: pool.resourceSliceCount ?? 1,
    nodeName: nodeName ? shareText(nodeName) : undefined,
    // Where each device chooses its own nodes, no node is taken to reach any.
    nodeSelector: nodeName || allNodes ? undefined : (nodeSelector(selector) ?? NONE),
    devices: devices.map((device) => projectDevice(shareText(driver), poolId, device)),
  };
}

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
  };
}

function unmodelledIn({ devices: { requests = NONE, constraints = NONE } = {} }: ApiClaimSpec): string | undefined {
  if (requests.some(({ exactly, firstAvailable }) => !exactly && !firstAvailable?.length)) {
    return "an unknown kind of request";
  }
  if (constraints.some((each) => !each.matchAttribute && !each.distinctAttribute)) {
    return "an unknown kind of constraint";
  }
  for (const { capacity, allocationMode } of requests.flatMap((each) => each.exactly ?? each.firstAvailable ?? [])) {
    if (capacity) return "consumable capacity";
    if (allocationMode && !oneOf(["ExactCount", "All"], allocationMode)) return `allocationMode ${allocationMode}`;
  }
  return undefined;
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

export function projectResourceClaim(claim: ApiResourceClaim): ResourceClaim {
  const { allocation, reservedFor = NONE } = claim.status ?? {};
  const taken = allocation?.devices?.results?.filter(({ adminAccess }) => !adminAccess);
  const pods = reservedFor.filter(({ apiGroup, resource }) => !apiGroup && resource === "pods");
  return {
    key: pathOf(claim),
    spec: projectClaimSpec(claim.spec ?? {}),
    deleting: Boolean(claim.metadata?.deletionTimestamp),
    ownerUid: controllerOf(claim)?.uid,
    allocation: allocation && {
      devices: orNone(taken?.map(({ driver, pool, device }) => [driver, pool, device].join("/"))),
      nodeSelector: nodeSelector(allocation.nodeSelector),
    },
    users: orNone(pods.map(({ uid = "" }) => uid)),
    heldByOther: pods.length < reservedFor.length,
  };
}
