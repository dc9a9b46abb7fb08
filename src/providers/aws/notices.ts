/** The events that EventBridge sends about instances that AWS is going to end. */
import * as z from "zod/mini";
import { $ZodError } from "zod/v4/core";
import { HOUR_MS, MINUTE_MS } from "../../model/duration.ts";
import type { Interruption } from "../../model/group.ts";
import { NOTICE_LEAD_MS } from "../shared/notices.ts";

/** An instance that outlives its notice by this long is staying after all. */
const PROMPT_END_MS = 15 * MINUTE_MS;
/** AWS acts at some time after the start of a scheduled event. */
const SCHEDULED_END_MS = 24 * HOUR_MS;
const ENDING_STATES = /^(stopping|stopped|shutting-down|terminated)$/;
const ENDING_HEALTH_EVENTS = /^AWS_EC2_.*INSTANCE_(RETIREMENT|STOP|TERMINATION)_/;

export interface Notice {
  readonly instanceId: string;
  /** A later notice of the same topic replaces an earlier one. */
  readonly topic: string;
  readonly sentMs: number;
  /** Undefined when AWS has called it off. */
  readonly interruption: Interruption | undefined;
  readonly fromMs: number;
  readonly untilMs: number;
}

const time = z.pipe(z.pipe(z.string(), z.transform(Date.parse)), z.number());
const EVENT = z.object({
  source: z.enum(["aws.ec2", "aws.autoscaling", "aws.health"]),
  "detail-type": z.string(),
  time,
  detail: z.looseObject({}),
});
const INSTANCE_DETAIL = z.object({ "instance-id": z.string(), state: z.optional(z.string()) });
const HOOK_DETAIL = z.object({ EC2InstanceId: z.string() });
const HEALTH_DETAIL = z.object({
  eventArn: z.string(),
  statusCode: z.optional(z.string()),
  startTime: time,
  affectedEntities: z.optional(z.array(z.object({ entityValue: z.string(), status: z.optional(z.string()) }))),
});

function healthNotices(detail: unknown, sentMs: number): Notice[] {
  const { eventArn: topic, statusCode, startTime, affectedEntities = [] } = HEALTH_DETAIL.parse(detail);
  return affectedEntities.map(({ entityValue: instanceId, status }) => {
    const isOver = statusCode === "closed" || status === "RESOLVED";
    const interruption = isOver ? undefined : { cause: "a scheduled retirement", reclaimed: false };
    return {
      instanceId,
      topic,
      sentMs,
      interruption,
      fromMs: startTime - NOTICE_LEAD_MS,
      untilMs: startTime + SCHEDULED_END_MS,
    };
  });
}

function noticesOf({ "detail-type": topic, time: sentMs, detail }: z.infer<typeof EVENT>): Notice[] {
  const prompt = (instanceId: string, cause: string, reclaimed = false): Notice[] => [
    { instanceId, topic, sentMs, interruption: { cause, reclaimed }, fromMs: 0, untilMs: sentMs + PROMPT_END_MS },
  ];
  switch (topic) {
    case "EC2 Spot Instance Interruption Warning":
      return prompt(INSTANCE_DETAIL.parse(detail)["instance-id"], "a spot interruption", true);
    case "EC2 Instance State-change Notification": {
      const { "instance-id": id, state = "" } = INSTANCE_DETAIL.parse(detail);
      return ENDING_STATES.test(state) ? prompt(id, "a shutdown") : [];
    }
    case "EC2 Instance-terminate Lifecycle Action":
      return prompt(HOOK_DETAIL.parse(detail).EC2InstanceId, "a termination by Auto Scaling");
    case "AWS Health Event":
      return ENDING_HEALTH_EVENTS.test(String(detail.eventTypeCode)) ? healthNotices(detail, sentMs) : [];
    default:
      return [];
  }
}

/** What is wrong with a body that is no such event. It never quotes the body, which may be anyone's. */
export function parseNotices(body: string): Notice[] | { readonly fault: string } {
  try {
    return noticesOf(EVENT.parse(JSON.parse(body)));
  } catch (error) {
    if (!(error instanceof $ZodError)) return { fault: "it is not JSON" };
    return { fault: `its ${error.issues[0]?.path.join(".") || "body"} is missing or wrong` };
  }
}

/** The latest notices, whichever order and however often they arrive. */
export class Notices {
  /** By instance id, and then by topic. */
  readonly #latest = new Map<string, Map<string, Notice>>();

  /** Whether it is new. */
  add(notice: Notice): boolean {
    const topics = this.#latest.get(notice.instanceId) ?? new Map<string, Notice>();
    if (notice.sentMs <= (topics.get(notice.topic)?.sentMs ?? -Infinity)) return false;
    this.#latest.set(notice.instanceId, topics.set(notice.topic, notice));
    return true;
  }

  /** False once it has expired or been replaced. */
  stands({ instanceId, topic, sentMs, untilMs }: Notice, nowMs: number): boolean {
    return nowMs < untilMs && this.#latest.get(instanceId)?.get(topic)?.sentMs === sentMs;
  }

  /** A spot interruption wins over the shutdown that it leads to. */
  interruptionOf(instanceId: string, nowMs: number): Interruption | undefined {
    const due = [...(this.#latest.get(instanceId)?.values() ?? [])].flatMap(({ interruption, fromMs, untilMs }) =>
      interruption && fromMs <= nowMs && nowMs < untilMs ? [interruption] : [],
    );
    return due.find(({ reclaimed }) => reclaimed) ?? due[0];
  }

  forgetExpired(nowMs: number): void {
    for (const [id, topics] of this.#latest) {
      if ([...topics.values()].every(({ untilMs }) => untilMs <= nowMs)) this.#latest.delete(id);
    }
  }
}
