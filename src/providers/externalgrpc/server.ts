import type { ProviderContext } from "../context.ts";
import { recorded } from "../shared/calls.ts";
import { ThrottleGate } from "../shared/throttle.ts";
import type { Channel } from "./channel.ts";
import { isUnimplemented, statusNameOf, throttleOf } from "./errors.ts";
import { MESSAGES, METHODS, type Messages, SERVICE } from "./protocol.ts";

export type Method = keyof typeof METHODS;
export type RequestOf<Name extends Method> = Messages[(typeof METHODS)[Name][0]];
export type ReplyOf<Name extends Method> = Messages[(typeof METHODS)[Name][1]];

/** The provider's server, as typed calls. */
export class ProviderServer {
  readonly #channel: Channel;
  readonly #context: ProviderContext;
  readonly #gate: ThrottleGate;

  constructor(channel: Channel, context: ProviderContext) {
    this.#channel = channel;
    this.#context = context;
    this.#gate = new ThrottleGate(context.clock, throttleOf);
  }

  call<Name extends Method>(name: Name, request: RequestOf<Name>, signal: AbortSignal): Promise<ReplyOf<Name>> {
    const [requestType, replyType] = METHODS[name];
    const bytes = MESSAGES.lookupType(requestType).encode(request).finish();
    const send = () =>
      this.#channel.call<ReplyOf<Name>>(`/${SERVICE}/${name}`, bytes, MESSAGES.lookupType(replyType), signal);
    return this.#gate.run(() => recorded(this.#context, name, send, statusNameOf, "OK"));
  }

  /** For a method that a server need not have: undefined when it does not. */
  async callOptional<Name extends Method>(
    name: Name,
    request: RequestOf<Name>,
    signal: AbortSignal,
  ): Promise<ReplyOf<Name> | undefined> {
    try {
      return await this.call(name, request, signal);
    } catch (error) {
      if (isUnimplemented(error)) return undefined;
      throw error;
    }
  }
}
