import {
  DeleteMessageBatchCommand,
  GetQueueUrlCommand,
  type Message,
  ReceiveMessageCommand,
  SQSClient,
} from "@aws-sdk/client-sqs";
import { SECOND_MS } from "../../model/duration.ts";
import type { Service } from "./service.ts";
import type { ClientSettings } from "./session.ts";

const WAIT_SECONDS = 20;
/** How soon a message that is left in the queue comes again, as to a new leader. */
const VISIBILITY_SECONDS = 20;
const BATCH_SIZE = 10;

/** One SQS queue, given by its name or its URL. */
export class Queue {
  readonly #client: SQSClient;
  readonly #service: Service;
  readonly #name: string;
  #url: string | undefined;

  constructor(settings: ClientSettings, service: Service, nameOrUrl: string) {
    // Calls go to the endpoint that the proxy and the overrides were chosen for, whatever host the URL names.
    this.#client = new SQSClient({ ...settings, useQueueUrlAsEndpoint: false });
    this.#service = service;
    this.#name = nameOrUrl;
    this.#url = URL.canParse(nameOrUrl) ? nameOrUrl : undefined;
  }

  /** Waits up to 20 s for a message. */
  async receive(signal: AbortSignal): Promise<Message[]> {
    const lookUp = new GetQueueUrlCommand({ QueueName: this.#name });
    this.#url ??= (await this.#service.call("GetQueueUrl", signal, (http) => this.#client.send(lookUp, http))).QueueUrl;
    const command = new ReceiveMessageCommand({
      QueueUrl: this.#url,
      MaxNumberOfMessages: BATCH_SIZE,
      WaitTimeSeconds: WAIT_SECONDS,
      VisibilityTimeout: VISIBILITY_SECONDS,
    });
    const timeoutMs = (WAIT_SECONDS + 10) * SECOND_MS;
    const reply = await this.#service.call(
      "ReceiveMessage",
      signal,
      (http) => this.#client.send(command, http),
      timeoutMs,
    );
    return reply.Messages ?? [];
  }

  /** Takes messages of one `receive`. One that fails to go comes again, and is deleted then. */
  async delete(messages: readonly Message[]): Promise<void> {
    if (messages.length === 0) return;
    const Entries = messages.map(({ ReceiptHandle }, index) => ({ Id: String(index), ReceiptHandle }));
    const command = new DeleteMessageBatchCommand({ QueueUrl: this.#url, Entries });
    const loss = "old notices are read again until the queue drops them";
    await this.#service
      .detail("DeleteMessage", loss, (http) => this.#client.send(command, http))
      .catch(() => undefined);
  }
}
