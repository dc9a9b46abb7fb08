import type { Clock } from "../ports/clock.ts";
import type { Call, CallFault } from "./faults.ts";

const ONE_WAY_MS = { cluster: 5, cloud: 50 };

export type Failure =
  Extract<CallFault, { kind: "throttle" | "deny" | "outage" | "lose-reply" }> | { readonly kind: "aborted" };

export type Reply<Value> = { readonly kind: "answer"; readonly value: Value } | Failure;

const FAILURE_MESSAGES: Record<Failure["kind"], string> = {
  throttle: "too many requests",
  deny: "the call is forbidden",
  outage: "the server is unavailable",
  "lose-reply": "the connection dropped",
  aborted: "the call was given up",
};

export const describeFailure = ({ kind }: Failure): string => FAILURE_MESSAGES[kind];

export function valueOf<Value>(reply: Reply<Value>): Value {
  if (reply.kind !== "answer") throw new Error(describeFailure(reply));
  return reply.value;
}

export interface Caller {
  readonly alive: boolean;
  kill(): void;
  /** Runs some of the caller's code: now, or when it thaws, or never if it is dead. */
  resume(code: () => void): void;
}

/** Carries one process's calls. A request that has been sent lands even if its caller dies or gives up. */
export class Wire {
  readonly clock: Clock;
  readonly #caller: Caller;
  readonly #admit: (call: Call) => CallFault | undefined;

  constructor(clock: Clock, caller: Caller, admit: (call: Call) => CallFault | undefined) {
    this.clock = clock;
    this.#caller = caller;
    this.#admit = admit;
  }

  /** A dead caller never hears back, so none of its code runs again, not even a `finally`. */
  call<Value>(call: Call, signal: AbortSignal, serve: (stale: boolean) => Value): Promise<Reply<Value>> {
    return new Promise((resolve, reject) => {
      const deliver = (reply: Reply<Value>): void => {
        signal.removeEventListener("abort", abort);
        this.#caller.resume(() => resolve(reply));
      };
      const abort = (): void => deliver({ kind: "aborted" });
      if (signal.aborted || !this.#caller.alive) return abort();
      signal.addEventListener("abort", abort);
      this.#exchange(call, serve).then(deliver, reject);
    });
  }

  async #exchange<Value>(call: Call, serve: (stale: boolean) => Value): Promise<Reply<Value>> {
    const fault = this.#admit(call);
    if (fault?.kind === "kill" && fault.when === "before") {
      this.#caller.kill();
      return { kind: "aborted" };
    }
    await this.clock.sleep(ONE_WAY_MS[call.server] + (fault?.kind === "delay" ? fault.ms : 0));
    if (fault?.kind === "throttle" || fault?.kind === "deny" || fault?.kind === "outage") return fault;
    const value = serve(fault?.kind === "stale-read");
    if (fault?.kind === "kill") this.#caller.kill();
    await this.clock.sleep(ONE_WAY_MS[call.server]);
    return fault?.kind === "lose-reply" ? fault : { kind: "answer", value };
  }
}
