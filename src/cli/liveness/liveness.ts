import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { extname } from "node:path";
import { Worker } from "node:worker_threads";
import type { KubeClient } from "../../kube/client.ts";
import { type Renewer, renew } from "../../kube/lease.ts";
import type { Cluster } from "../../model/cluster.ts";
import { messageOf } from "../../model/errors.ts";
import type { Log } from "../../ports/log.ts";
import { type Address, HEALTH_PATH, type Routes, replyTo, serve } from "../../report/http.ts";
import { type Caller, connect } from "./calls.ts";
import type { MainFunctions, ThreadData, ThreadFunctions } from "./protocol.ts";

const THREAD = new URL(`liveness-thread${extname(import.meta.url)}`, import.meta.url);
/**
 * From any of these on, a plan may block the main thread for long enough to matter. The searches for a mix and for
 * consolidation spend their whole effort on a few hundred pods, which takes over ten seconds at a tenth of a core.
 */
const LARGE = { pods: 200, pendingPods: 30, planningMs: 1000 };

export interface LivenessOptions extends Pick<ThreadData, "userAgent" | "maxSilenceMs"> {
  readonly client: KubeClient;
  readonly log: Log;
}

/**
 * Serves `--address` and renews the lease. Planning is synchronous, so both move to a thread of their own once plans
 * may take long. Not before, since a thread adds a fifth to the memory that a small cluster needs.
 */
export class Liveness {
  readonly #options: LivenessOptions;
  #served: { readonly server: Server; readonly address: Address; readonly routes: Routes } | undefined;
  #call: Caller<ThreadFunctions> | undefined;
  /** Hands the present term to the thread. */
  #handOver: ((call: Caller<ThreadFunctions>) => void) | undefined;
  /** Aborts when the thread is running, and the main thread's renewals can end. */
  readonly #moved = new AbortController();
  #moving: Promise<void> | undefined;

  constructor(options: LivenessOptions) {
    this.#options = options;
  }

  async serve(address: Address, routes: Routes, signal: AbortSignal): Promise<void> {
    const server = await serve(address, routes, signal);
    // A connection that is kept open would stay with the main thread.
    server.maxRequestsPerSocket = 1;
    this.#served = { server, routes, address: { ...address, port: (server.address() as AddressInfo).port } };
  }

  /** Moves to the thread if the cluster is large, or the last plan was slow. */
  async consider(state: Cluster, planningMs = 0): Promise<void> {
    const isLarge = state.all("pods").size >= LARGE.pods || state.unboundPods.size >= LARGE.pendingPods;
    if (isLarge || planningMs >= LARGE.planningMs) await this.move();
  }

  /** Starts the thread, once. It renews the lease even if a plan begins before this resolves. */
  move(): Promise<void> {
    this.#moving ??= this.#start().then(
      (call) => this.#leaveTo(call),
      (error: unknown) =>
        this.#options.log.warn(
          `A long plan may cost the lease, since no thread could be started for it: ${messageOf(error)}`,
        ),
    );
    return this.#moving;
  }

  readonly renew: Renewer = async (options, term, finished) => {
    const { client, namespace, name, identity, leaseMs, renewMs, retryMs } = options;
    const settings = { namespace, name, identity, leaseMs, renewMs, retryMs };
    const inThread = new Promise<Error | undefined>((resolve) => {
      this.#handOver = (call) => {
        if (finished.aborted) return resolve(undefined);
        const { acquireTime, deadline } = term;
        const credentials = client.lastCredentials;
        void call("renew", { settings, acquireTime, deadline: deadline.memory, credentials }).then(resolve, resolve);
        finished.addEventListener("abort", () => void call("finish"), { once: true });
      };
    });
    if (this.#call) this.#handOver?.(this.#call);
    const lost = await renew(options, term, AbortSignal.any([finished, this.#moved.signal]));
    this.#handOver = undefined;
    return lost ?? (this.#moved.signal.aborted ? inThread : undefined);
  };

  async #start(): Promise<Caller<ThreadFunctions>> {
    const { client, userAgent, maxSilenceMs } = this.#options;
    const { server, proxy, tls, headers, credentials } = client.endpoint;
    const endpoint = { server: server.href, proxy: proxy?.href, tls, headers };
    const workerData: ThreadData = { endpoint, userAgent, maxSilenceMs };
    const thread = new Worker(THREAD, { workerData, resourceLimits: { maxYoungGenerationSizeMb: 1 } });
    const functions: MainFunctions = {
      reply: (url) => replyTo({ method: "GET", url }, this.#served?.routes ?? new Map()),
      credentials: () => credentials(Date.now()),
    };
    const call = connect<ThreadFunctions>(thread, functions);
    thread.unref();
    this.#call = call;
    this.#handOver?.(call);
    // Only a failure to start is caught. A later one ends the process, which has no lease or probes without the thread.
    const started = new AbortController();
    const failure = once(thread, "error", started).then(([error]) => Promise.reject(error));
    await Promise.race([call("ready"), failure]).finally(() => started.abort());
    return call;
  }

  async #leaveTo(call: Caller<ThreadFunctions>): Promise<void> {
    this.#moved.abort();
    if (!this.#served) return;
    const { server, address, routes } = this.#served;
    const health = await replyTo({ method: "GET", url: HEALTH_PATH }, routes);
    // Threads cannot share a listening socket, so the port is closed for the moment that one message takes.
    server.close();
    await call("serve", address, [...routes.keys()], health);
  }
}
