// One standard SQS queue, and the events that EventBridge sends to it.
import { createHash } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { AwsError, REGION } from "./aws-account.ts";

export const QUEUE = "interruptions";
/** Its host is not the endpoint, and must never be called. */
export const QUEUE_URL = `https://sqs.invalid/123456789012/${QUEUE}`;

export const event = (source, type, detail, atMs = Date.now()) =>
  JSON.stringify({ version: "0", source, "detail-type": type, region: REGION, time: new Date(atMs), detail });

export const spotWarning = (id, atMs) =>
  event(
    "aws.ec2",
    "EC2 Spot Instance Interruption Warning",
    { "instance-id": id, "instance-action": "terminate" },
    atMs,
  );

export class FakeQueue {
  messages = [];
  /** Receives that are waiting for a message. */
  waiting = 0;
  readonly #arrivals = new EventEmitter();
  #serial = 0;

  send(...bodies) {
    this.messages.push(...bodies.map((Body) => ({ MessageId: `message-${++this.#serial}`, Body })));
    this.#arrivals.emit("message");
  }

  /** The visibility timeout of each message ends. */
  redeliver() {
    for (const message of this.messages) message.ReceiptHandle = undefined;
    this.#arrivals.emit("message");
  }

  /** Whether a reader has dealt with all that is visible. */
  get isRead() {
    return this.waiting > 0 && this.messages.every(({ ReceiptHandle }) => ReceiptHandle);
  }

  GetQueueUrl({ QueueName }) {
    if (QueueName !== QUEUE) throw new AwsError("QueueDoesNotExist", "The specified queue does not exist.");
    return { QueueUrl: QUEUE_URL };
  }

  /** It gives the newest first, since a standard queue keeps no order. */
  async ReceiveMessage({ QueueUrl, MaxNumberOfMessages = 1, WaitTimeSeconds }) {
    if (QueueUrl !== QUEUE_URL) throw new AwsError("QueueDoesNotExist", "The specified queue does not exist.");
    const visible = () => this.messages.filter(({ ReceiptHandle }) => !ReceiptHandle).toReversed();
    if (WaitTimeSeconds > 0 && visible().length === 0) {
      this.waiting++;
      await once(this.#arrivals, "message");
      this.waiting--;
    }
    const Messages = visible()
      .slice(0, MaxNumberOfMessages)
      .map((message) => {
        message.ReceiptHandle = `receipt-${++this.#serial}`;
        return { ...message, MD5OfBody: createHash("md5").update(message.Body).digest("hex") };
      });
    return Messages.length > 0 ? { Messages } : {};
  }

  DeleteMessageBatch({ Entries }) {
    if (Entries.length === 0) throw new AwsError("EmptyBatchRequest", "There should be at least one entry.");
    const handles = new Set(Entries.map(({ ReceiptHandle }) => ReceiptHandle));
    this.messages = this.messages.filter(({ ReceiptHandle }) => !handles.has(ReceiptHandle));
    return { Successful: Entries.map(({ Id }) => ({ Id })), Failed: [] };
  }
}
