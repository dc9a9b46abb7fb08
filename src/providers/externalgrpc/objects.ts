/** Nodes and pods in Kubernetes' protobuf encoding, as far as Bellows knows them. */
import protobuf from "protobufjs";
import type { NodeTemplate } from "../../model/group.ts";
import { HOSTNAME_LABEL, type Labels } from "../../model/labels.ts";
import type { Pod } from "../../model/pod.ts";
import { CPU, type Resources } from "../../model/resources.ts";
import { parseQuantity, parseTaintEffect } from "../shared/declared.ts";

const { root } = protobuf.parse(
  `syntax = "proto2";
  message Quantity { optional string string = 1; }
  message Owner { optional string kind = 1; optional string name = 3; optional bool controller = 6; }
  message Meta {
    optional string name = 1; optional string namespace = 3; optional string uid = 5;
    map<string, string> labels = 11; repeated Owner ownerReferences = 13;
  }

  message Taint { optional string key = 1; optional string value = 2; optional string effect = 3; }
  message NodeSpec { repeated Taint taints = 5; }
  message Condition { optional string type = 1; optional string status = 2; }
  message NodeStatus {
    map<string, Quantity> capacity = 1; map<string, Quantity> allocatable = 2; repeated Condition conditions = 4;
  }
  message Node { optional Meta metadata = 1; optional NodeSpec spec = 2; optional NodeStatus status = 3; }

  message Requests { map<string, Quantity> requests = 2; }
  message Container { optional string name = 1; optional Requests resources = 8; }
  message Requirement { optional string key = 1; optional string operator = 2; repeated string values = 3; }
  message Term { repeated Requirement labels = 1; repeated Requirement fields = 2; }
  message NodeSelector { repeated Term terms = 1; }
  message NodeAffinity { optional NodeSelector hard = 1; }
  message Affinity { optional NodeAffinity node = 1; }
  message Toleration {
    optional string key = 1; optional string operator = 2; optional string value = 3; optional string effect = 4;
  }
  message PodSpec {
    repeated Container containers = 2; map<string, string> nodeSelector = 7; optional Affinity affinity = 18;
    optional string schedulerName = 19; repeated Toleration tolerations = 22; optional int32 priority = 25;
  }
  message Pod { optional Meta metadata = 1; optional PodSpec spec = 2; }`,
  { keepCase: true },
);

const [NODE, POD] = [root.lookupType("Node"), root.lookupType("Pod")];

type Quantities = Readonly<Record<string, { readonly string?: string }>>;

interface WireNode {
  readonly metadata?: { readonly labels?: Labels };
  readonly spec?: { readonly taints?: readonly { key?: string; value?: string; effect?: string }[] };
  readonly status?: { readonly capacity?: Quantities; readonly allocatable?: Quantities };
}

function quantities(resources: Resources): Quantities {
  const text = (name: string, amount: number): string => (name === CPU ? `${amount}m` : String(amount));
  return Object.fromEntries(Object.entries(resources).map(([name, amount]) => [name, { string: text(name, amount) }]));
}

function amounts(stated: Quantities = {}, where: string, warnings: string[]): Resources {
  const read = Object.entries(stated).flatMap(([name, { string = "0" }]) => {
    const amount = parseQuantity(name, string, `${where}.${name}`, warnings);
    return amount ? [[name, amount] as const] : [];
  });
  return Object.fromEntries(read);
}

/** Throws when the bytes are no Node. */
export function decodeTemplate(bytes: Uint8Array, warnings: string[]): NodeTemplate {
  const { metadata, spec, status }: WireNode = NODE.toObject(NODE.decode(bytes));
  const { [HOSTNAME_LABEL]: _hostname, ...labels } = metadata?.labels ?? {};
  const capacity = amounts(status?.capacity, "the template's status.capacity", warnings);
  const allocatable = status?.allocatable && amounts(status.allocatable, "the template's status.allocatable", warnings);
  const taints = (spec?.taints ?? []).flatMap(({ key = "", value = "", effect: stated = "" }) => {
    const effect = parseTaintEffect(stated);
    if (!effect) warnings.push(`the template's taint ${key} is ignored: "${stated}" is no effect`);
    return effect ? [{ key, value, effect }] : [];
  });
  return { labels, taints, capacity: { ...allocatable, ...capacity }, allocatable: allocatable ?? capacity };
}

export function encodeNode(name: string, { labels, taints, capacity, allocatable }: NodeTemplate): Uint8Array {
  return NODE.encode({
    metadata: { name, labels },
    spec: { taints },
    status: {
      capacity: quantities(capacity),
      allocatable: quantities(allocatable),
      conditions: [{ type: "Ready", status: "True" }],
    },
  }).finish();
}

/** One container carries the pod's whole request, since Bellows keeps no more of it. */
export function encodePod({ key, name, labels, shape, traits }: Pod): Uint8Array {
  const { namespace, requests, nodeSelector, nodeAffinity, schedulerName, tolerations, priority } = shape;
  const ownerReferences = traits.owner ? [{ ...traits.owner, controller: true }] : [];
  return POD.encode({
    metadata: { name, namespace, uid: key, labels, ownerReferences },
    spec: {
      containers: [{ name: "main", resources: { requests: quantities(requests) } }],
      affinity: nodeAffinity && { node: { hard: { terms: nodeAffinity } } },
      nodeSelector,
      schedulerName,
      tolerations,
      priority,
    },
  }).finish();
}
