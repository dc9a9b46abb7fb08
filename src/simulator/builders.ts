/** Terse builders of facts. `cpu` is in cores and `memory` in GiB; all else is as in the model. */
import type { DeclaredDevices } from "../model/devices.ts";
import { internShape, PLAIN_SHAPE } from "../model/intern.ts";
import { HOSTNAME_LABEL, type Labels, ZONE_LABEL } from "../model/labels.ts";
import type { Node } from "../model/node.ts";
import type { Pod, PodShape, PodTraits } from "../model/pod.ts";
import { GIB, MIB } from "../model/quantity.ts";
import { CPU, MEMORY, NVIDIA_GPU, PODS, type Resources } from "../model/resources.ts";
import type { Taint, TaintEffect, Toleration } from "../model/taints.ts";

export interface Size {
  readonly cpu?: number;
  readonly memory?: number;
  readonly gpu?: number;
}

function resourcesOf({ cpu, memory, gpu }: Size): Resources {
  return {
    ...(cpu && { [CPU]: Math.round(cpu * 1000) }),
    ...(memory && { [MEMORY]: Math.round(memory * GIB) }),
    ...(gpu && { [NVIDIA_GPU]: gpu }),
  };
}

export interface MachineSpec extends Size {
  readonly pods?: number;
  readonly resources?: Resources;
  readonly zone?: string;
  readonly labels?: Labels;
  readonly taints?: readonly Taint[];
  readonly devices?: readonly DeclaredDevices[] | undefined;
}

/** 4 cores, 4 GiB a core and 110 pods, unless told otherwise. */
export function machine(spec: MachineSpec): Pick<Node, "labels" | "taints" | "capacity" | "allocatable"> {
  const { cpu = 4, memory = 4 * cpu, gpu = 0, pods = 110, zone, taints = [] } = spec;
  const allocatable = { ...resourcesOf({ cpu, memory, gpu }), [PODS]: pods, ...spec.resources };
  const labels = { ...(zone !== undefined && { [ZONE_LABEL]: zone }), ...spec.labels };
  return { labels, taints, capacity: allocatable, allocatable };
}

export function node(name: string, spec: MachineSpec & Partial<Node> = {}): Node {
  const { labels, taints, capacity, allocatable } = machine(spec);
  return {
    key: name,
    providerId: spec.providerId ?? `sim://${name}`,
    createdMs: spec.createdMs ?? 0,
    deleting: spec.deleting ?? false,
    labels: { [HOSTNAME_LABEL]: name, ...labels },
    annotations: spec.annotations ?? {},
    taints,
    unschedulable: spec.unschedulable ?? false,
    capacity: spec.capacity ?? capacity,
    allocatable: spec.allocatable ?? allocatable,
    ready: spec.ready ?? true,
    suspended: spec.suspended ?? false,
    ...(spec.conditions && { conditions: spec.conditions }),
    ...(spec.declaredFeatures && { declaredFeatures: spec.declaredFeatures }),
  };
}

const PLAIN_TRAITS: PodTraits = {
  owner: { kind: "ReplicaSet", name: "app" },
  mirror: false,
  daemon: false,
  evictDaemon: undefined,
  safeToEvict: undefined,
  doNotDisrupt: undefined,
  localVolumes: [],
  graceSeconds: 30,
  scaleUpDelayMs: 0,
  provisioningRequest: undefined,
  podGroup: undefined,
};

/** The defaults, each replaced by the field of that name in `spec` where it has one. */
function overridden<Fields extends object>(defaults: Fields, spec: object): Fields {
  return { ...defaults, ...Object.fromEntries(Object.entries(spec).filter(([name]) => name in defaults)) };
}

export type ShapeSpec = Size & Partial<PodShape> & Partial<Pick<Pod, "devices">>;

export function shape(spec: ShapeSpec = {}): PodShape {
  const requests = { ...resourcesOf(spec), ...spec.requests };
  const scoringRequests = { [CPU]: requests[CPU] ?? 100, [MEMORY]: requests[MEMORY] ?? 200 * MIB };
  const claimTemplates = spec.devices?.map(({ template = "" }) => template);
  return internShape({ ...overridden({ ...PLAIN_SHAPE, scoringRequests, claimTemplates }, spec), requests });
}

/** The fields of the pod, of its shape and of its traits, side by side. */
export interface PodSpec extends Size, Partial<PodShape>, Partial<PodTraits>, Partial<Pod> {
  /** The node that it runs on. Without one it is pending and unschedulable. */
  readonly node?: string;
  readonly claims?: readonly string[];
}

/** A ReplicaSet owns it; `owner: undefined` makes it a bare pod. */
export function pod(name: string, spec: PodSpec = {}): Pod {
  const nodeName = spec.node ?? spec.nodeName;
  const bound = nodeName !== undefined;
  const podShape = spec.shape ?? shape(spec);
  const defaults: Pod = {
    key: `${podShape.namespace}/${name}`,
    name,
    shape: podShape,
    traits: spec.traits ?? overridden(PLAIN_TRAITS, spec),
    labels: {},
    volumes: (spec.claims ?? []).map((claim) => ({ claim, ephemeral: false })),
    devices: [],
    createdMs: 0,
    deletionMs: undefined,
    nodeName,
    nominatedNodeName: undefined,
    phase: bound ? "running" : "pending",
    ready: bound,
    scheduling: bound ? "other" : "unschedulable",
    ...(spec.deletionCost !== undefined && { deletionCost: spec.deletionCost }),
  };
  return overridden(defaults, spec);
}

/** One running pod that stands for all static pods of a node. */
export const staticPod = (nodeName: string, requests: Resources): Pod =>
  pod(`static-${nodeName}`, { requests, mirror: true, owner: undefined, node: nodeName });

export const taint = (key: string, value = "", effect: TaintEffect = "NoSchedule"): Taint => ({ key, value, effect });

/** Tolerates the key with any effect, and with any value unless one is given. */
export function toleration(key: string, value?: string): Toleration {
  return { key, operator: value === undefined ? "Exists" : "Equal", value: value ?? "", effect: "" };
}
