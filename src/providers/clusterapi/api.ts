import { bodyOf, type KubeClient, KubeError, type Method } from "../../kube/client.ts";
import { type Collection, list } from "../../kube/watch.ts";
import type { ApiObject } from "../../kube/wire/format.ts";
import { messageOf } from "../../model/errors.ts";
import type { ProviderContext } from "../context.ts";
import { recorded } from "../shared/calls.ts";
import type { FaultOf } from "../shared/outcome.ts";
import { ThrottleGate } from "../shared/throttle.ts";

const MOST_TRIES = 8;

export const statusOf = (error: unknown): number | undefined => (error instanceof KubeError ? error.status : undefined);

export const faultOf: FaultOf = (error) => ({ status: statusOf(error), message: messageOf(error) });

/** Runs a read and its conditional write again while other writers get between the two. */
export async function despiteConflicts<Result>(readAndWrite: (isFirst: boolean) => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await readAndWrite(tries === 1);
    } catch (error) {
      if (statusOf(error) !== 409 || tries === MOST_TRIES) throw error;
    }
  }
}

/** The API server that holds the Machines. Calls are counted and keep to `Retry-After`; a refusal throws. */
export class ManagementApi {
  readonly client: KubeClient;
  readonly #context: ProviderContext;
  readonly #gate: ThrottleGate;

  constructor(client: KubeClient, context: ProviderContext) {
    this.client = client;
    this.#context = context;
    this.#gate = new ThrottleGate(context.clock, (error) =>
      error instanceof KubeError && error.status === 429 ? error : undefined,
    );
  }

  /** `operation` names the call in the metrics. */
  call<Result>(operation: string, call: (client: KubeClient) => Promise<Result>): Promise<Result> {
    return this.#gate.run(() => recorded(this.#context, operation, () => call(this.client), statusOf));
  }

  request<Body>(operation: string, method: Method, path: string, signal: AbortSignal, body?: unknown): Promise<Body> {
    return this.call(operation, async (client) =>
      bodyOf(await client.request<Body>(method, path, { signal, body, retry: false })),
    );
  }

  /** Keeps only what `project` makes of each object. */
  list<Item extends ApiObject, Fact>(
    collection: Collection,
    project: (object: Item) => Fact,
    signal: AbortSignal,
  ): Promise<Fact[]> {
    return this.call(`list ${collection.path.split("/").at(-1)}`, async (client) => {
      const facts: Fact[] = [];
      await list<Item>(client, collection, (object) => facts.push(project(object)), signal);
      return facts;
    });
  }
}
