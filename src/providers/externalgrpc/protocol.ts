/**
 * The provider's wire format. Nothing negotiates a version, so the fields of Cluster Autoscaler up to 1.34 (`old`) and
 * from 1.35 (`new`) are all sent and all read. An embedded Node looks like `bytes` on the wire, and is declared so.
 */
import protobuf from "protobufjs";
import type { Labels } from "../../model/labels.ts";

export const SERVICE = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider";

export const { root: MESSAGES } = protobuf.parse(
  `syntax = "proto3";
  message Empty {}
  message Id { string id = 1; }
  message Span { int64 seconds = 1; int32 nanos = 2; }
  message Nanoseconds { int64 duration = 1; }

  message Group { string id = 1; int32 minSize = 2; int32 maxSize = 3; }
  message Groups { repeated Group groups = 1; }
  message Node { string providerId = 1; string name = 2; map<string, string> labels = 3; map<string, string> annotations = 4; }
  message OneNode { Node node = 1; }
  message OneGroup { Group group = 1; }
  message Label { string label = 1; }
  message Size { int32 size = 1; }
  message Delta { int32 delta = 1; string id = 2; }
  message Removal { repeated Node nodes = 1; string id = 2; }
  message Template { bytes oldNode = 1; bytes newNode = 2; }
  message PriceQuery { Node node = 1; Span oldStart = 2; Span oldEnd = 3; Span newStart = 4; Span newEnd = 5; }
  message Price { double price = 1; }

  message Failure { string code = 1; string message = 2; int32 errorClass = 3; }
  message Status { int32 state = 1; Failure failure = 2; }
  message Instance { string id = 1; Status status = 2; }
  message Instances { repeated Instance instances = 1; }

  message Options {
    double utilizationThreshold = 1; double gpuUtilizationThreshold = 2;
    Nanoseconds oldUnneeded = 3; Nanoseconds oldUnready = 4; Nanoseconds oldProvision = 5;
    bool zeroOrMax = 6; bool ignoreDaemonSetsUtilization = 7;
    Span newUnneeded = 8; Span newUnready = 9; Span newProvision = 10;
  }
  message OptionsQuery { string id = 1; Options defaults = 2; }
  message OneOptions { Options options = 1; }`,
  { keepCase: true },
);

/** Each method's request and reply. */
export const METHODS = {
  Refresh: ["Empty", "Empty"],
  GPULabel: ["Empty", "Label"],
  NodeGroups: ["Empty", "Groups"],
  NodeGroupForNode: ["OneNode", "OneGroup"],
  PricingNodePrice: ["PriceQuery", "Price"],
  NodeGroupTargetSize: ["Id", "Size"],
  NodeGroupNodes: ["Id", "Instances"],
  NodeGroupTemplateNodeInfo: ["Id", "Template"],
  NodeGroupGetOptions: ["OptionsQuery", "OneOptions"],
  NodeGroupIncreaseSize: ["Delta", "Empty"],
  NodeGroupDecreaseTargetSize: ["Delta", "Empty"],
  NodeGroupDeleteNodes: ["Removal", "Empty"],
} as const;

export interface Span {
  readonly seconds?: number;
  readonly nanos?: number;
}

export interface WireGroup {
  readonly id?: string;
  readonly minSize?: number;
  readonly maxSize?: number;
}

export interface WireNode {
  readonly providerId: string;
  readonly name: string;
  readonly labels: Labels;
  readonly annotations: Labels;
}

export interface WireInstance {
  readonly id?: string;
  readonly status?: {
    readonly state?: number;
    readonly failure?: { readonly code?: string; readonly message?: string; readonly errorClass?: number };
  };
}

export type Timer = "Unneeded" | "Unready" | "Provision";

export type WireOptions = Partial<
  Record<"utilizationThreshold" | "gpuUtilizationThreshold", number> &
    Record<"zeroOrMax" | "ignoreDaemonSetsUtilization", boolean> &
    Record<`old${Timer}`, { readonly duration?: number }> &
    Record<`new${Timer}`, Span>
>;

/** The messages as objects. A field of a reply that is at its zero value is absent. */
export interface Messages {
  Empty: Record<string, never>;
  Id: { id: string };
  Groups: { groups?: WireGroup[] };
  OneNode: { node: WireNode };
  OneGroup: { group?: WireGroup };
  Label: { label?: string };
  Size: { size?: number };
  Delta: { id: string; delta: number };
  Removal: { id: string; nodes: WireNode[] };
  Template: { oldNode?: Uint8Array; newNode?: Uint8Array };
  PriceQuery: { node: WireNode } & Record<`${"old" | "new"}${"Start" | "End"}`, Span>;
  Price: { price?: number };
  Instances: { instances?: WireInstance[] };
  OptionsQuery: { id: string; defaults: WireOptions };
  OneOptions: { options?: WireOptions };
}

export const spanOf = (ms: number): Span => ({ seconds: Math.floor(ms / 1000), nanos: Math.round((ms % 1000) * 1e6) });
