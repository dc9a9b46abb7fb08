import { collectionPath } from "../../kube/discovery.ts";
import type { ApiObject } from "../../kube/wire/format.ts";
import { type ManagementApi, statusOf } from "./api.ts";
import { type NodeGroup, PLURALS } from "./scalables.ts";

type Way = "update-scale" | "patch-scale" | "update-object";

// Roles in use grant different verbs. The upstream chart's has no scale subresource for MachineSets.
const SCALE_FIRST: readonly Way[] = ["update-scale", "patch-scale", "update-object"];
const OBJECT_FIRST: readonly Way[] = ["update-object", "update-scale", "patch-scale"];

/** Sets a group's replicas in one call, in whichever way the role allows. */
export class Scaler {
  readonly #api: ManagementApi;
  /** The way that last worked, by collection. */
  readonly #allowed = new Map<string, Way>();

  constructor(api: ManagementApi) {
    this.#api = api;
  }

  /** Throws a conflict unless `group` is current. Resolves to the new resource version. */
  async resize(apiVersion: string, group: NodeGroup, replicas: number, signal: AbortSignal): Promise<string> {
    const collection = collectionPath(apiVersion, PLURALS[group.kind], group.namespace);
    const usual = group.kind === "MachineSet" ? OBJECT_FIRST : SCALE_FIRST;
    let denial: unknown;
    for (const way of new Set([this.#allowed.get(collection) ?? [], usual].flat())) {
      try {
        const { metadata } = await this.#send(way, `${collection}/${group.name}`, group, replicas, signal);
        this.#allowed.set(collection, way);
        return metadata?.resourceVersion ?? group.version;
      } catch (error) {
        if (statusOf(error) !== 403) throw error;
        denial ??= error;
      }
    }
    throw denial;
  }

  #send(way: Way, path: string, group: NodeGroup, replicas: number, signal: AbortSignal): Promise<ApiObject> {
    const metadata = { name: group.name, namespace: group.namespace, resourceVersion: group.version };
    if (way === "update-object") {
      const { object } = group.managed;
      const body = { ...object, metadata: { ...object.metadata, ...metadata }, spec: { ...object.spec, replicas } };
      return this.#api.request("update group", "PUT", path, signal, body);
    }
    const scale = { apiVersion: "autoscaling/v1", kind: "Scale", metadata, spec: { replicas } };
    return this.#api.request("scale group", way === "patch-scale" ? "PATCH" : "PUT", `${path}/scale`, signal, scale);
  }
}
