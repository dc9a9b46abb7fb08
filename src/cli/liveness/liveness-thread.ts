/** The thread that renews the lease and answers probes. What it imports is loaded a second time, so keep that little. */
import { setTimeout as sleep } from "node:timers/promises";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import type { Credentials } from "../../kube/auth/credentials.ts";
import { KubeClient } from "../../kube/client.ts";
import { renew } from "../../kube/lease.ts";
import { SharedDeadline } from "../../kube/shared-deadline.ts";
import { HEALTH_PATH, type Reply, type Route, serve } from "../../report/http.ts";
import { connect } from "./calls.ts";
import type { MainFunctions, ThreadData, ThreadFunctions } from "./protocol.ts";

/** How long a probe waits for the main thread before it gets that thread's last answer. */
const HEALTH_WAIT_MS = 20;
/** How long a renewal waits for new credentials before it tries the last ones. */
const CREDENTIALS_WAIT_MS = 200;

const { endpoint, userAgent, maxSilenceMs } = workerData as ThreadData;
const finished = new AbortController();
let lastHealth: Reply;
/** When the main thread was asked the question that it has yet to answer. */
let askedMs = Infinity;
let asking: Promise<Reply> | undefined;

/** Each probe and each renewal asks, so that an idle process needs no timer for it. */
function askHealth(): Promise<Reply> {
  askedMs = Math.min(askedMs, performance.now());
  return (asking ??= main("reply", HEALTH_PATH)
    .then((reply) => (lastHealth = reply))
    .finally(() => ([askedMs, asking] = [Infinity, undefined])));
}

/** Says so when the main thread is stuck, and not just busy. */
function stuck(): string | undefined {
  const silentMs = performance.now() - askedMs;
  if (silentMs <= maxSilenceMs) return undefined;
  return `the main thread has not answered for ${Math.round(silentMs / 1000)}s, longer than --max-inactivity`;
}

async function health(): Promise<Reply> {
  await Promise.race([askHealth(), sleep(HEALTH_WAIT_MS)]);
  const complaint = stuck();
  return complaint ? { status: 500, body: `Bellows is stuck: ${complaint}.\n` } : lastHealth;
}

/** The main thread loads the credentials, since that may take a YAML parser or a plugin. */
function clientWith(first: Credentials | undefined): KubeClient {
  let last = first;
  let loading: Promise<Credentials> | undefined;
  const credentials = (): Promise<Credentials> => {
    loading ??= main("credentials")
      .then((loaded) => (last = loaded))
      .finally(() => (loading = undefined));
    return last ? Promise.race([loading, sleep(CREDENTIALS_WAIT_MS, last)]) : loading;
  };
  const proxy = endpoint.proxy === undefined ? undefined : new URL(endpoint.proxy);
  return new KubeClient({ ...endpoint, server: new URL(endpoint.server), proxy, credentials }, { userAgent });
}

const functions: ThreadFunctions = {
  ready() {},

  async serve(address, paths, firstHealth) {
    lastHealth ??= firstHealth;
    const routeOf = (path: string): Route =>
      path === HEALTH_PATH ? health : (query) => main("reply", `${path}?${query.toString()}`);
    await serve(address, new Map(paths.map((path) => [path, routeOf(path)])), new AbortController().signal);
  },

  renew({ settings, acquireTime, deadline, credentials }) {
    const term = { acquireTime, deadline: new SharedDeadline(deadline) };
    const objection = (): string | undefined => {
      void askHealth();
      return stuck();
    };
    return renew({ ...settings, client: clientWith(credentials) }, term, finished.signal, objection);
  },

  finish: () => finished.abort(),
};

const main = connect<MainFunctions>(parentPort as MessagePort, functions);
