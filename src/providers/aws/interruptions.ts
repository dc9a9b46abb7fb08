import type { Message } from "@aws-sdk/client-sqs";
import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { messageOf } from "../../model/errors.ts";
import type { Group, Instance } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { ThrottledError } from "../shared/throttle.ts";
import { isLasting } from "./errors.ts";
import { Notices, parseNotices } from "./notices.ts";
import { Service } from "./service.ts";
import type { Session } from "./session.ts";
import { Queue } from "./sqs.ts";

const RETRY_PASSING_MS = 2 * SECOND_MS;
const RETRY_LASTING_MS = MINUTE_MS;
const WARN_AGAIN_MS = 30 * MINUTE_MS;

/**
 * Reads the interruption queue. A message about one of our instances stays in it while the notice stands, so that a
 * new leader reads it too. The others are deleted but remembered, as their instance may not have been listed yet.
 */
export class Interruptions {
  readonly #context: ProviderContext;
  readonly #queue: Queue;
  readonly #lifetime: AbortSignal;
  readonly #notices = new Notices();
  readonly #listeners: (() => void)[] = [];
  readonly #warnedMs = new Map<"unread" | "foreign", number>();
  /** The instances of the last reading. */
  #ours: ReadonlySet<string> | undefined;

  private constructor(context: ProviderContext, queue: Queue, lifetime: AbortSignal) {
    this.#context = context;
    this.#queue = queue;
    this.#lifetime = lifetime;
  }

  static async open(
    context: ProviderContext,
    session: Session,
    name: string,
    lifetime: AbortSignal,
  ): Promise<Interruptions> {
    const queue = new Queue(await session.settings("sqs"), new Service("sqs", context, lifetime), name);
    return new Interruptions(context, queue, lifetime);
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  mark(groups: readonly Group[]): Group[] {
    const nowMs = this.#context.clock.now();
    this.#ours = new Set(groups.flatMap(({ instances }) => instances.map(({ id }) => id)));
    const marked = (instance: Instance): Instance => {
      const interruption = this.#notices.interruptionOf(instance.id, nowMs);
      // Bellows's own removals cause notices too.
      const counts = interruption && (instance.state !== "deleting" || interruption.reclaimed);
      return counts ? { ...instance, interruption } : instance;
    };
    return groups.map((group) => ({ ...group, instances: group.instances.map(marked) }));
  }

  /** Never throws. It ends with `leading`, or when the provider is closed. */
  async follow(leading: AbortSignal): Promise<void> {
    const signal = AbortSignal.any([leading, this.#lifetime]);
    while (!signal.aborted) {
      try {
        const messages = await this.#queue.receive(signal);
        this.#notices.forgetExpired(this.#context.clock.now());
        await this.#queue.delete(messages.filter((message) => this.#take(message) === "done"));
      } catch (error) {
        if (signal.aborted) return;
        this.#warn(
          "unread",
          `The interruption queue cannot be read, so only notices on nodes are seen: ${messageOf(error)}`,
        );
        const usualMs = isLasting(error) ? RETRY_LASTING_MS : RETRY_PASSING_MS;
        const pauseMs = error instanceof ThrottledError ? error.retryAfterMs : usualMs;
        await this.#context.clock.sleep(pauseMs, signal).catch(() => undefined);
      }
    }
  }

  #take({ MessageId, Body = "" }: Message): "keep" | "done" {
    const notices = parseNotices(Body);
    if ("fault" in notices) {
      // The flag may name another program's queue, whose messages must not be lost.
      this.#warn("foreign", `Message ${MessageId} is left in the interruption queue: ${notices.fault}.`);
      return "keep";
    }
    const nowMs = this.#context.clock.now();
    const isOurs = (instanceId: string): boolean => this.#ours?.has(instanceId) ?? true;
    const news = notices.filter((notice) => this.#notices.add(notice));
    if (news.some(({ instanceId }) => isOurs(instanceId))) for (const listener of this.#listeners) listener();
    return notices.some((notice) => isOurs(notice.instanceId) && this.#notices.stands(notice, nowMs)) ? "keep" : "done";
  }

  #warn(kind: "unread" | "foreign", message: string): void {
    const { clock, log } = this.#context;
    if (clock.now() < (this.#warnedMs.get(kind) ?? -Infinity) + WARN_AGAIN_MS) return;
    this.#warnedMs.set(kind, clock.now());
    log.warn(message);
  }
}
