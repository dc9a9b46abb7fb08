import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { ProviderContext } from "../context.ts";
import { recorded, withDeadline } from "../shared/calls.ts";
import { ThrottleGate } from "../shared/throttle.ts";
import { httpStatusOf, isDenial, throttleOf } from "./errors.ts";

const CALL_TIMEOUT_MS = 20 * SECOND_MS;
const DETAIL_TIMEOUT_MS = 8 * SECOND_MS;
const UNREACHABLE_PAUSE_MS = MINUTE_MS;
const DENIED_PAUSE_MS = 30 * MINUTE_MS;

type Send<Result> = (options: { abortSignal: AbortSignal }) => Promise<Result>;

/** The calls to one AWS service, each of which has its own rate limit. */
export class Service {
  readonly #name: string;
  readonly #context: ProviderContext;
  readonly #lifetime: AbortSignal;
  readonly #gate: ThrottleGate;
  /** By operation; the empty name stands for all. */
  readonly #pauses = new Map<string, { untilMs: number; error: unknown }>();
  readonly #warned = new Set<string>();

  constructor(name: string, context: ProviderContext, lifetime: AbortSignal) {
    this.#name = name;
    this.#context = context;
    this.#lifetime = lifetime;
    this.#gate = new ThrottleGate(context.clock, (error) => throttleOf(error, context.clock.now()));
  }

  call<Result>(
    operation: string,
    signal: AbortSignal,
    send: Send<Result>,
    timeoutMs = CALL_TIMEOUT_MS,
  ): Promise<Result> {
    const timed = (): Promise<Result> => withDeadline(signal, timeoutMs, (abortSignal) => send({ abortSignal }));
    return this.#gate.run(() => recorded(this.#context, operation, timed, httpStatusOf));
  }

  /**
   * A read that Bellows can do without, at the price of `loss`. A denial or a silent service is logged once, and
   * the calls that would meet the same fate fail at once for a while. A right `byResource` may be held for others.
   */
  async detail<Result>(operation: string, loss: string, send: Send<Result>, byResource = false): Promise<Result> {
    const { clock, log } = this.#context;
    for (const pause of [this.#pauses.get(""), this.#pauses.get(operation)]) {
      if (pause && clock.now() < pause.untilMs) throw pause.error;
    }
    try {
      return await this.call(operation, this.#lifetime, send, DETAIL_TIMEOUT_MS);
    } catch (error) {
      const silent = httpStatusOf(error) === undefined && this.#gate.remainingMs === 0 && !this.#lifetime.aborted;
      if (silent) this.#pauses.set("", { untilMs: clock.now() + UNREACHABLE_PAUSE_MS, error });
      if (isDenial(error) && !byResource)
        this.#pauses.set(operation, { untilMs: clock.now() + DENIED_PAUSE_MS, error });
      if ((silent || isDenial(error)) && !this.#warned.has(operation)) {
        this.#warned.add(operation);
        const cause = silent ? `gets no answer (${messageOf(error)})` : "is denied";
        log.warn(`${this.#name}:${operation} ${cause}, so ${loss}.`, { operation });
      }
      throw error;
    }
  }
}
