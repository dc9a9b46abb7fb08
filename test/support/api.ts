// A small Kubernetes client, independent of the one under test.
import https from "node:https";
import { createInterface } from "node:readline";
import { sleep } from "./wait.ts";

const CLUSTER_SCOPED = new Set(
  `Node Namespace PersistentVolume StorageClass CSINode CSIDriver VolumeAttachment PriorityClass RuntimeClass
   CustomResourceDefinition ClusterRole ClusterRoleBinding SubjectAccessReview DeviceClass ResourceSlice
   DeviceTaintRule CapacityQuota`.split(/\s+/),
);

export const pluralOf = (kind) => `${kind.toLowerCase().replace(/y$/, "ie").replace(/ss$/, "sse")}s`;

/** Kinds that are not known to be cluster-wide go to their namespace, or to "default". */
export function collectionOf({ apiVersion, kind, metadata }) {
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  const scope = CLUSTER_SCOPED.has(kind) ? "" : `/namespaces/${metadata?.namespace ?? "default"}`;
  return `${root}${scope}/${pluralOf(kind)}`;
}

/** The path of an object. A path stays as it is. */
export const pathOf = (object) =>
  typeof object === "string" ? object : `${collectionOf(object)}/${object.metadata.name}`;

/** For `catch`: another writer got there first. */
export function unlessGone(error) {
  if (error.status !== 404 && error.status !== 409) throw error;
}

export function connect({ server, ca, token }) {
  const agent = new https.Agent({ keepAlive: true, ca });
  let closed = false;

  const open = (method, path, body, signal) =>
    new Promise((resolve, reject) => {
      const payload = body === undefined ? "" : JSON.stringify(body);
      const headers = {
        authorization: `Bearer ${token}`,
        "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
        "content-length": Buffer.byteLength(payload),
      };
      https
        .request(server + path, { method, agent, headers, signal }, resolve)
        .on("error", reject)
        .end(payload);
    });

  /** Failures carry the HTTP `status`. */
  async function call(method, path, body) {
    const response = await open(method, path, body);
    const text = Buffer.concat(await response.toArray()).toString();
    if (response.statusCode >= 300) {
      throw Object.assign(new Error(`${method} ${path}: ${text.slice(0, 600)}`), { status: response.statusCode });
    }
    return text.startsWith("{") ? JSON.parse(text) : text;
  }

  /**
   * Keeps `items`, a Map by uid, equal to a collection, and calls `onEvent(type, object)` for each change, the first
   * list included. It outlasts restarts of the server. `fromNow` skips the first list, for very large collections.
   */
  async function watch(path, onEvent = () => {}, { fromNow = false } = {}) {
    const url = path + (path.includes("?") ? "&" : "?");
    const items = new Map();
    const stopping = new AbortController();
    let version;

    function apply(type, object) {
      if (type === "DELETED") items.delete(object.metadata.uid);
      else items.set(object.metadata.uid, object);
      // Outside the loop below, so that a listener's failure is not mistaken for a lost connection.
      queueMicrotask(() => onEvent(type, object));
    }
    async function list() {
      const reply = await call("GET", fromNow ? `${url}limit=1` : path);
      version = reply.metadata.resourceVersion;
      if (fromNow) return;
      const listed = new Set(reply.items.map((object) => object.metadata.uid));
      for (const [uid, object] of items) if (!listed.has(uid)) apply("DELETED", object);
      for (const object of reply.items) apply(items.has(object.metadata.uid) ? "MODIFIED" : "ADDED", object);
    }
    async function stream() {
      if (!version) await list();
      const response = await open("GET", `${url}watch=1&resourceVersion=${version}`, undefined, stopping.signal);
      response.socket.unref();
      for await (const line of createInterface({ input: response })) {
        const { type, object } = JSON.parse(line);
        version = object?.metadata.resourceVersion;
        if (version) apply(type, object);
      }
    }
    async function follow() {
      while (!closed && !stopping.signal.aborted) {
        await stream().catch(() => {});
        await sleep(100, undefined, { ref: false });
      }
    }

    await list();
    void follow();
    return { items, stop: () => stopping.abort() };
  }

  return {
    call,
    watch,
    get: (target) => call("GET", pathOf(target)),
    /** Undefined when there is no such object. */
    find: (target) => call("GET", pathOf(target)).catch(unlessGone),
    list: async (path) => (await call("GET", path)).items,
    create: (object) => call("POST", collectionOf(object), object),
    patch: (target, mergePatch) => call("PATCH", pathOf(target), mergePatch),
    patchStatus: (target, status) => call("PATCH", `${pathOf(target)}/status`, { status }),
    delete: (target, options) => call("DELETE", pathOf(target), options).catch(unlessGone),
    close() {
      closed = true;
      agent.destroy();
    },
  };
}
