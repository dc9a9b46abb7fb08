import type { HostPort } from "./pod.ts";
import type { Taint } from "./taints.ts";

/** The rule of kube-scheduler that keeps a pod off a node. */
export type Misfit =
  | { readonly rule: "cordoned" }
  | { readonly rule: "taint"; readonly taint: Taint }
  /** `key` is the first label that fails, and `found` its value on the node. */
  | {
      readonly rule: "node-selector";
      readonly key: string;
      readonly wanted: string;
      readonly found?: string | undefined;
      /** The scheduler profile, when the term is of its `addedAffinity` and not the pod's own. */
      readonly profile?: string | undefined;
    }
  | { readonly rule: "node-feature"; readonly feature: string }
  | { readonly rule: "csi-driver"; readonly driver: string }
  | { readonly rule: "host-port"; readonly port: HostPort }
  | { readonly rule: "resource"; readonly resource: string; readonly needed: number; readonly free: number }
  | { readonly rule: "pod-affinity"; readonly topologyKey: string }
  /** `theirs` is true when the term belongs to a pod that is there already. */
  | { readonly rule: "pod-anti-affinity"; readonly topologyKey: string; readonly theirs: boolean }
  | {
      readonly rule: "spread";
      readonly topologyKey: string;
      readonly why: "skew" | "no-label";
      /** The scheduler profile, when the constraint is one of its defaults. */
      readonly profile?: string | undefined;
    }
  | {
      readonly rule: "volume";
      readonly claim: string;
      readonly why: "missing" | "unread" | "unbound" | "in-use" | "elsewhere" | "no-provisioner" | "no-capacity";
    }
  | { readonly rule: "attach-limit"; readonly driver: string; readonly limit: number }
  | { readonly rule: "disk-conflict"; readonly disk: string }
  /** `detail` completes "claim NAME ...". `barren` says that not one free device matches. */
  | {
      readonly rule: "devices";
      readonly claim: string;
      readonly detail: string;
      readonly barren?: boolean | undefined;
      /** A kind of object that the answer depends on could not be listed. */
      readonly unread?: boolean | undefined;
    };
