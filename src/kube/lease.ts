/** Leader election on a Lease, by the rules of client-go, so that Bellows and Cluster Autoscaler exclude each other. */
import { InputError, messageOf } from "../model/errors.ts";
import { systemClock } from "../ports/clock.ts";
import type { Log } from "../ports/log.ts";
import { childOf } from "../ports/signal.ts";
import { bodyOf, type KubeClient, KubeError, type KubeResponse } from "./client.ts";
import { collectionPath } from "./discovery.ts";
import { SharedDeadline } from "./shared-deadline.ts";
import type { ApiObject } from "./wire/format.ts";

export interface LeaseSettings {
  readonly namespace: string;
  readonly name: string;
  readonly identity: string;
  /** How long others wait after they last saw a renewal. */
  readonly leaseMs: number;
  /** How long the leader goes on without one. */
  readonly renewMs: number;
  readonly retryMs: number;
}

type LeaseAccess = LeaseSettings & { readonly client: KubeClient };

/** One unbroken holding of the lease. */
export interface Term {
  /** Tells this term from that of a namesake. */
  readonly acquireTime: string;
  /** Until when the leader may act. */
  readonly deadline: SharedDeadline;
}

/** Renews the lease until `finished` aborts. Should it be lost before that, it resolves to the reason. */
export type Renewer = (access: LeaseAccess, term: Term, finished: AbortSignal) => Promise<Error | undefined>;

export interface LeaseOptions extends LeaseAccess {
  readonly log: Log;
  /** Takes the place of `renew`. */
  readonly renewer?: Renewer | undefined;
  /** Told after each attempt to take the lease: the refusal if a right is missing, or undefined. */
  readonly onRefusal?: ((refusal: string | undefined) => void) | undefined;
}

interface LeaseSpec {
  readonly holderIdentity?: string;
  readonly leaseDurationSeconds?: number;
  readonly acquireTime?: string | undefined;
  readonly renewTime?: string;
  readonly leaseTransitions?: number;
}

interface ApiLease extends ApiObject {
  readonly spec?: LeaseSpec;
}

/** An API server that has just started refuses everyone until it has read its roles. */
const LASTING_REFUSALS = 4;

const microTime = (): string => new Date().toISOString().replace("Z", "000Z");

const pause = (ms: number, signal: AbortSignal): Promise<void> => systemClock.sleep(ms, signal).catch(() => undefined);

/** One candidate's dealings with the Lease. Its methods throw when the API server gives no usable answer. */
class Candidate {
  readonly #options: LeaseAccess;
  readonly #collection: string;
  /** The last spec seen, and when it was first seen. Its own times are another machine's, and prove nothing. */
  #seen = { text: "", atMs: 0 };
  acquireTime: string;

  constructor(options: LeaseAccess, acquireTime = "") {
    this.acquireTime = acquireTime;
    this.#options = options;
    this.#collection = collectionPath("coordination.k8s.io/v1", "leases", options.namespace);
  }

  /** True when the lease is taken; otherwise the holder, where there is one. */
  async acquire(signal: AbortSignal): Promise<true | string | undefined> {
    const { identity, leaseMs } = this.#options;
    const lease = await this.#read(signal);
    const { holderIdentity, leaseDurationSeconds = 0, leaseTransitions = 0 } = lease?.spec ?? {};
    const text = JSON.stringify(lease?.spec ?? {});
    if (text !== this.#seen.text) this.#seen = { text, atMs: performance.now() };
    const expired = performance.now() - this.#seen.atMs > leaseDurationSeconds * 1000;
    if (holderIdentity && holderIdentity !== identity && !expired) return holderIdentity;

    this.acquireTime = microTime();
    const spec = {
      holderIdentity: identity,
      leaseDurationSeconds: Math.ceil(leaseMs / 1000),
      acquireTime: this.acquireTime,
      leaseTransitions: leaseTransitions + (lease && holderIdentity !== identity ? 1 : 0),
    };
    return (await this.#write(lease, spec, signal)) || undefined;
  }

  /** False when the lease is no longer this candidate's. */
  async update(change: LeaseSpec, signal: AbortSignal): Promise<boolean> {
    const { identity, leaseMs } = this.#options;
    const lease = await this.#read(signal);
    if (lease && (lease.spec?.holderIdentity !== identity || lease.spec.acquireTime !== this.acquireTime)) return false;
    const own = {
      holderIdentity: identity,
      leaseDurationSeconds: Math.ceil(leaseMs / 1000),
      acquireTime: this.acquireTime,
    };
    if (!(await this.#write(lease, { ...own, ...change }, signal))) throw new Error("it changed while it was written");
    return true;
  }

  async #read(signal: AbortSignal): Promise<ApiLease | undefined> {
    const response = await this.#call("GET", undefined, signal);
    return response.status === 404 ? undefined : bodyOf(response);
  }

  /** False when another wrote first. */
  async #write(lease: ApiLease | undefined, change: LeaseSpec, signal: AbortSignal): Promise<boolean> {
    const { name, namespace } = this.#options;
    const spec = { ...lease?.spec, ...change, renewTime: microTime() };
    const response = await this.#call(
      lease ? "PUT" : "POST",
      { metadata: { name, namespace }, ...lease, spec },
      signal,
    );
    return response.status !== 409 && Boolean(bodyOf(response));
  }

  #call(
    method: "GET" | "PUT" | "POST",
    body: ApiLease | undefined,
    signal: AbortSignal,
  ): Promise<KubeResponse<ApiLease>> {
    const { client, name, renewMs } = this.#options;
    const path = method === "POST" ? this.#collection : `${this.#collection}/${encodeURIComponent(name)}`;
    // Short enough that one hung connection leaves time to try another.
    return client.request(method, path, { body, signal, pace: "exempt", retry: false, timeoutMs: renewMs / 2 });
  }
}

/** The monotonic time at which the winning attempt began, or undefined when the signal aborted first. */
async function campaign(candidate: Candidate, options: LeaseOptions, signal: AbortSignal): Promise<number | undefined> {
  const { log, namespace, name, retryMs } = options;
  let said: string | undefined;
  const sayOnce = (level: "info" | "warn", message: string): void => {
    if (message !== said && !signal.aborted) log[level](message);
    said = message;
  };
  // A right that has never been seen to work is taken to be missing at once.
  let refusals = LASTING_REFUSALS;
  while (!signal.aborted) {
    const beganMs = performance.now();
    try {
      const holder = await candidate.acquire(signal);
      refusals = 0;
      options.onRefusal?.(undefined);
      if (holder === true) return beganMs;
      if (holder) sayOnce("info", `Standing by: ${holder} holds the lease ${namespace}/${name}.`);
    } catch (error) {
      const isRefusal = error instanceof KubeError && error.status === 403;
      options.onRefusal?.(isRefusal && ++refusals >= LASTING_REFUSALS ? error.message : undefined);
      sayOnce("warn", `Cannot take the lease ${namespace}/${name}: ${messageOf(error)}`);
    }
    await pause(retryMs * (1 + Math.random() / 5), signal);
  }
  return undefined;
}

/** Aborts, by a timer or by being read, when the term's deadline passes. */
function whileHeld({ deadline }: Term, fault: () => string): AbortController {
  const lapse = (): Error => new Error(`it was not renewed in time (${fault()})`);
  const held = childOf(new AbortController().signal, () => (deadline.remainingMs > 0 ? undefined : lapse()));
  const expire = async (): Promise<void> => {
    while (!held.signal.aborted) await pause(deadline.remainingMs, held.signal);
  };
  void expire();
  return held;
}

/** The usual `Renewer`. While `objection` gives a reason, the lease is left to expire. */
export async function renew(
  access: LeaseAccess,
  term: Term,
  finished: AbortSignal,
  objection?: () => string | undefined,
): Promise<Error | undefined> {
  const { retryMs, renewMs } = access;
  const candidate = new Candidate(access, term.acquireTime);
  let fault = "no answer";
  const held = whileHeld(term, () => fault);
  const over = AbortSignal.any([held.signal, finished]);
  // A renewer that takes over in mid-term keeps to the last one's pace.
  const firstMs = Math.max(0, retryMs - (renewMs - term.deadline.remainingMs));
  for (await pause(firstMs, over); !over.aborted; await pause(retryMs, over)) {
    const beganMs = performance.now();
    try {
      const reason = objection?.();
      if (reason) throw new Error(reason);
      if (!(await candidate.update({}, held.signal))) held.abort(new Error("another process holds it"));
      // Counted from before the write was sent, since others count from when it landed.
      term.deadline.set(held.signal.aborted ? 0 : beganMs + renewMs);
    } catch (error) {
      fault = messageOf(error);
    }
  }
  const lost = held.signal.aborted ? (held.signal.reason as Error) : undefined;
  held.abort();
  return lost;
}

/**
 * Waits for the lease, runs `work` while holding it, and releases it when `work` has ended.
 * `leading` aborts when `signal` does or when the lease is lost, which is before another can take it.
 */
export async function leadWhile(
  options: LeaseOptions,
  signal: AbortSignal,
  work: (leading: AbortSignal) => Promise<void>,
): Promise<"stopped" | "lost"> {
  const { log, namespace, name, identity, leaseMs, renewMs, retryMs } = options;
  if (!(leaseMs > renewMs && renewMs > retryMs && retryMs > 0)) {
    throw new InputError(
      "--leader-elect-lease-duration must exceed --leader-elect-renew-deadline, " +
        "which must exceed --leader-elect-retry-period, which must exceed 0",
    );
  }
  const candidate = new Candidate(options);
  const sinceMs = await campaign(candidate, options, signal);
  if (sinceMs === undefined) return "stopped";
  log.info(`Leading as ${identity}, with the lease ${namespace}/${name}.`);

  const term = { acquireTime: candidate.acquireTime, deadline: new SharedDeadline() };
  term.deadline.set(sinceMs + renewMs);
  const held = whileHeld(term, () => "its deadline has passed");
  const finished = new AbortController();
  const keeping = (options.renewer ?? renew)(options, term, finished.signal).then((lost) => {
    if (lost) held.abort(lost);
    return lost;
  });
  const working = childOf(held.signal);
  const leading = working.signal;
  if (signal.aborted) working.abort(signal.reason);
  signal.addEventListener("abort", () => working.abort(signal.reason), { once: true });
  let lost: unknown;
  try {
    await work(leading);
  } catch (error) {
    if (!leading.aborted) throw error;
  } finally {
    finished.abort();
    lost = (await keeping) ?? (held.signal.aborted ? held.signal.reason : undefined);
    if (lost) log.error(`Lost the lease: ${messageOf(lost)}.`);
    else {
      await candidate
        .update({ holderIdentity: "", leaseDurationSeconds: 1 }, held.signal)
        .catch((error: unknown) => log.warn(`Cannot release the lease, so it must expire: ${messageOf(error)}`));
    }
    held.abort();
  }
  return lost ? "lost" : "stopped";
}
