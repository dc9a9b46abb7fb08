/** The ResourceSlices, DeviceClasses and DeviceTaintRules of resource.k8s.io/v1. */
import {
  type Attribute,
  type CounterSets,
  type Device,
  type DeviceClass,
  type DeviceTaintRule,
  mapValues,
  onlyNode,
  type Quantities,
  type RequestPolicy,
  type ResourceSlice,
} from "../../model/devices.ts";
import type { NodeSelectorTerm } from "../../model/labels.ts";
import type { Taint } from "../../model/taints.ts";
import type { ApiObject } from "../wire/format.ts";
import type { ApiNodeSelector } from "./api.ts";
import {
  type ApiQuantity,
  type ApiSelectors,
  expressionsOf,
  quantitiesOf,
  quantityOf,
  unknownField,
} from "./device-fields.ts";
import { nameOf, oneOf, timeOf } from "./metadata.ts";
import { nodeSelector } from "./selectors.ts";
import { NONE, share, shareText } from "./share.ts";

interface ApiAttribute {
  readonly string?: string;
  readonly int?: number;
  readonly bool?: boolean;
  readonly version?: string;
}

interface ApiTaint {
  readonly key?: string;
  readonly value?: string;
  readonly effect?: string;
}

interface ApiPolicy {
  readonly default?: ApiQuantity;
  readonly validValues?: readonly ApiQuantity[];
  readonly validRange?: { readonly min?: ApiQuantity; readonly max?: ApiQuantity; readonly step?: ApiQuantity };
}

type ApiAmounts = Readonly<Record<string, { readonly value?: ApiQuantity; readonly requestPolicy?: ApiPolicy }>>;

/** A set has a `name`, and a use of one names it in `counterSet`. */
interface ApiCounters {
  readonly name?: string;
  readonly counterSet?: string;
  readonly counters?: ApiAmounts;
}

interface ApiReach {
  readonly nodeName?: string;
  readonly nodeSelector?: ApiNodeSelector;
  readonly allNodes?: boolean;
}

interface ApiDevice extends ApiReach {
  readonly name?: string;
  readonly attributes?: Readonly<Record<string, ApiAttribute>>;
  readonly capacity?: ApiAmounts;
  readonly taints?: readonly ApiTaint[];
  readonly consumesCounters?: readonly ApiCounters[];
  readonly allowMultipleAllocations?: boolean;
  readonly bindsToNode?: boolean;
  readonly bindingConditions?: readonly string[];
}

interface ApiSliceSpec extends ApiReach {
  readonly driver?: string;
  readonly pool?: { readonly name?: string; readonly generation?: number; readonly resourceSliceCount?: number };
  readonly perDeviceNodeSelection?: boolean;
  readonly sharedCounters?: readonly ApiCounters[];
  readonly devices?: readonly ApiDevice[];
}

interface ApiClass extends ApiObject {
  readonly spec?: { readonly selectors?: ApiSelectors; readonly extendedResourceName?: string };
}

interface ApiTaintRule extends ApiObject {
  readonly spec?: {
    readonly deviceSelector?: Pick<DeviceTaintRule, "driver" | "pool" | "device"> & {
      readonly deviceClassName?: string;
      readonly selectors?: ApiSelectors;
    };
    readonly taint?: ApiTaint;
  };
}

const REACH = "nodeName nodeSelector allNodes";
const unknownInSlice = unknownField(
  `${REACH} driver pool devices perDeviceNodeSelection sharedCounters partitionTypeAttribute skipNodeOperations`,
);
const unknownInDevice = unknownField(
  `${REACH} name attributes capacity taints consumesCounters allowMultipleAllocations ` +
    "bindsToNode bindingConditions bindingFailureConditions",
);
const unknownInAttribute = unknownField("string int bool version");
const unknownInCapacity = unknownField("value requestPolicy");
const unknownInConsumption = unknownField("counterSet counters");

export function projectDeviceClass(object: ApiClass): DeviceClass {
  const extendedResourceName = object.spec?.extendedResourceName || undefined;
  return {
    key: nameOf(object),
    selectors: expressionsOf(object.spec?.selectors),
    extendedResourceName,
    createdMs: extendedResourceName === undefined ? undefined : timeOf(object.metadata?.creationTimestamp),
  };
}

/** The API tells readers to take an effect that they do not know for `None`. */
function barringTaintOf({ key = "", value = "", effect: stated }: ApiTaint): Taint | undefined {
  const effect = oneOf(["NoSchedule", "NoExecute"], stated);
  return effect && { key, value, effect };
}

export function projectDeviceTaintRule(rule: ApiTaintRule): DeviceTaintRule {
  // The API's comment says that no selector means no device, but the scheduler then taints them all.
  const { driver, pool, device, deviceClassName: className, selectors } = rule.spec?.deviceSelector ?? {};
  const taint = barringTaintOf(rule.spec?.taint ?? {});
  return { key: nameOf(rule), driver, pool, device, className, selectors: expressionsOf(selectors), taint };
}

function attributeOf({ string, int, bool, version }: ApiAttribute): Attribute | undefined {
  if (version != null) return share({ version: String(version) });
  if (int != null && !Number.isInteger(int)) throw new Error(`the attribute value ${int} is no integer`);
  return string == null ? (int ?? bool) : shareText(String(string));
}

const amountsOf = (amounts: ApiAmounts): Quantities => quantitiesOf(mapValues(amounts, ({ value }) => value));

function countersIn(sets: readonly ApiCounters[] | undefined): CounterSets | undefined {
  const entries = sets?.map(({ name, counterSet, counters = {} }) => [name ?? counterSet, amountsOf(counters)]);
  return entries?.length ? share(Object.fromEntries(entries) as CounterSets) : undefined;
}

function policiesIn(capacity: ApiAmounts): Device["requestPolicies"] {
  const entries = Object.entries(capacity).flatMap(([name, { requestPolicy }]): [string, RequestPolicy][] => {
    if (!requestPolicy) return [];
    const { validRange, validValues } = requestPolicy;
    const stated = Object.entries({ default: requestPolicy.default, ...validRange }).filter(([, each]) => each != null);
    const values = validValues?.length ? validValues.map((value) => quantityOf(value, name)) : undefined;
    return [[name, { ...quantitiesOf(Object.fromEntries(stated)), validValues: values }]];
  });
  return entries.length > 0 ? share(Object.fromEntries(entries)) : undefined;
}

function reachOf({ nodeName, nodeSelector: selector, allNodes }: ApiReach): readonly NodeSelectorTerm[] | undefined {
  if (nodeName) return [onlyNode(nodeName)];
  return allNodes ? undefined : (nodeSelector(selector) ?? NONE);
}

function projectDevice(slice: ApiSliceSpec, driver: string, pool: string, device: ApiDevice): Device {
  const { attributes = {}, capacity = {}, consumesCounters = NONE } = device;
  const known = Object.entries(mapValues(attributes, attributeOf)).filter(([, value]) => value !== undefined);
  const taints = device.taints?.flatMap((taint) => barringTaintOf(taint) ?? []);
  const attributeType = unknownInAttribute(Object.values(attributes));
  return {
    id: [pool, device.name].join("/"),
    driver,
    attributes: Object.fromEntries(known) as Device["attributes"],
    capacity: Object.keys(capacity).length > 0 ? amountsOf(capacity) : undefined,
    allowMultipleAllocations: device.allowMultipleAllocations || undefined,
    requestPolicies: policiesIn(capacity),
    consumesCounters: countersIn(consumesCounters),
    taints: taints?.length ? taints : undefined,
    nodeSelector: slice.perDeviceNodeSelection ? reachOf(device) : undefined,
    bindsToNode: device.bindsToNode || undefined,
    hasBindingConditions: Boolean(device.bindingConditions?.length) || undefined,
    unmodelled:
      unknownInSlice([slice]) ??
      unknownInDevice([device]) ??
      unknownInCapacity(Object.values(capacity)) ??
      unknownInConsumption(consumesCounters) ??
      (attributeType && `attributes of type ${attributeType}`),
  };
}

export function projectResourceSlice(slice: ApiObject & { readonly spec?: ApiSliceSpec }): ResourceSlice {
  const { spec = {} } = slice;
  const { driver, pool, nodeName, devices = NONE } = spec;
  if (!driver || !pool?.name) throw new Error("spec.driver or spec.pool.name is missing");
  const poolId = [driver, pool.name].join("/");
  return {
    key: nameOf(slice),
    pool: poolId,
    generation: pool.generation ?? 0,
    sliceCount: pool.resourceSliceCount ?? 1,
    nodeName: nodeName ? shareText(nodeName) : undefined,
    nodeSelector: nodeName || spec.perDeviceNodeSelection ? undefined : reachOf(spec),
    devices: devices.map((device) => projectDevice(spec, shareText(driver), poolId, device)),
    counterSets: countersIn(spec.sharedCounters),
  };
}
