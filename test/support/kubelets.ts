// Plays every kubelet: registers nodes, runs the pods bound to them and finishes those that terminate.
import { unlessGone } from "./api.ts";
import { node, UNREADY_LABEL } from "./objects.ts";

const pathOf = ({ metadata }) => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
const isDaemon = (pod) => pod.metadata.ownerReferences?.[0]?.kind === "DaemonSet";
const wasEvicted = (pod) => pod.status.conditions?.some(({ reason }) => reason === "EvictionByEvictionAPI");

/** `fromNow` leaves alone the pods that exist already, for very large clusters. */
export async function startKubelets({ api }, { fromNow = false } = {}) {
  const departed = new Set();
  const evicted = new Map();
  const lost = new Map();
  let stopped = false;

  // A call with no status met a server that is restarting or stopping.
  const inBackground = (call) => void call.catch((error) => stopped || !error.status || unlessGone(error));
  const finish = (pod) => api.delete(pathOf(pod), { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } });
  const describe = ({ metadata, spec }) => ({
    namespace: metadata.namespace,
    name: metadata.name,
    app: metadata.labels?.app,
    node: spec.nodeName,
    daemon: isDaemon({ metadata }),
  });

  function start(pod) {
    const conditions = [
      { type: "PodScheduled", status: "True" },
      { type: "Ready", status: pod.metadata.labels?.[UNREADY_LABEL] ? "False" : "True" },
    ];
    // Conditional, or it could erase the condition that an eviction has just added.
    const metadata = { resourceVersion: pod.metadata.resourceVersion };
    return api.patch(`${pathOf(pod)}/status`, { metadata, status: { phase: "Running", conditions } });
  }

  function lose(pod) {
    if (!isDaemon(pod) && !pod.metadata.deletionTimestamp) lost.set(pod.metadata.uid, describe(pod));
    return finish(pod);
  }

  function onPod(type, pod) {
    if (wasEvicted(pod)) evicted.set(pod.metadata.uid, describe(pod));
    if (type === "DELETED" || !pod.spec.nodeName) return;
    if (pod.metadata.deletionTimestamp) inBackground(finish(pod));
    else if (departed.has(pod.spec.nodeName)) inBackground(lose(pod));
    else if (pod.status.phase === "Pending") inBackground(start(pod));
  }

  const watch = await api.watch("/api/v1/pods", onPod, { fromNow });
  const pods = (app) =>
    [...watch.items.values()].filter((pod) => app === undefined || pod.metadata.labels?.app === app);

  return {
    /** Registers a ready node: `{ name, providerID, resources, allocatable, labels, annotations, taints }`. */
    join(options) {
      departed.delete(options.name);
      return api.create(node(options));
    },
    /** The machine is gone: so are its node and its pods. */
    async leave(name) {
      departed.add(name);
      await api.delete(`/api/v1/nodes/${name}`);
      await Promise.all(pods().map((pod) => pod.spec.nodeName === name && lose(pod)));
    },
    /** These take the value of the label `app`, or nothing for all pods. */
    pods,
    running: (app) => pods(app).filter((pod) => pod.status.phase === "Running" && !pod.metadata.deletionTimestamp),
    pending: (app) => pods(app).filter((pod) => !pod.spec.nodeName && !isDaemon(pod)),
    /** Pods that went through the eviction API, as `{ namespace, name, app, node, daemon }`. */
    evictions: () => [...evicted.values()],
    /** Pods, other than DaemonSets', whose machine was removed under them with no drain. */
    lost: () => [...lost.values()],
    stop() {
      stopped = true;
      watch.stop();
    },
  };
}
