import {
  ComputeManagementClient,
  type ResourceSku,
  type VirtualMachine,
  type VirtualMachineScaleSet,
  type VirtualMachineScaleSetVM,
} from "@azure/arm-compute";
import { createDefaultHttpClient, createPipelineRequest, type PipelinePolicy } from "@azure/core-rest-pipeline";
import type { TokenCredential } from "@azure/identity";
import { SECOND_MS } from "../../model/duration.ts";
import type { ProviderContext } from "../context.ts";
import { recorded, withDeadline } from "../shared/calls.ts";
import { parseRetryAfterMs, ThrottleGate } from "../shared/throttle.ts";
import type { AzureConfig } from "./config.ts";
import { ArmError, type ArmErrorBody, faultOf } from "./errors.ts";

export type ScaleSet = VirtualMachineScaleSet;
export type Machine = VirtualMachineScaleSetVM | VirtualMachine;

export interface OperationState {
  readonly status?: string;
  readonly error?: ArmErrorBody;
}

interface WriteOptions {
  readonly abortSignal: AbortSignal;
  readonly onResponse: (response: { headers: { get(name: string): string | undefined } }) => void;
}

const CALL_TIMEOUT_MS = 60 * SECOND_MS;
const NEVER = new AbortController().signal;

/** Such as `GET virtualMachineScaleSets/virtualMachines`: the path without its names. */
function operationOf(method: string, { pathname }: URL): string {
  const [, rest = ""] = pathname.split(/\/Microsoft\.Compute\//i);
  return `${method} ${rest
    .split("/")
    .filter((_, index) => index % 2 === 0)
    .join("/")}`;
}

/** Sees every request, later pages included: counts it, bounds it in time, and holds it back while Azure throttles. */
function watchfulPolicy(context: ProviderContext, { apiVersion }: AzureConfig): PipelinePolicy {
  const gate = new ThrottleGate(context.clock, (error) =>
    error instanceof ArmError && error.status === 429 ? error : undefined,
  );
  return {
    name: "bellows",
    sendRequest(request, next) {
      const url = new URL(request.url);
      if (apiVersion && (url.searchParams.get("api-version") ?? "") > apiVersion) {
        request.url = request.url.replace(/(api(?:-|%2D)version=)[^&]+/i, `$1${apiVersion}`);
      }
      const send = () =>
        withDeadline((request.abortSignal as AbortSignal | undefined) ?? NEVER, CALL_TIMEOUT_MS, async (signal) => {
          request.abortSignal = signal;
          const response = await next(request);
          if (response.status < 400) return response;
          const retryAfterMs = parseRetryAfterMs(response.headers.get("retry-after"), context.clock.now());
          throw new ArmError(response.status, response.bodyAsText ?? "", retryAfterMs);
        });
      return gate.run(() =>
        recorded(context, operationOf(request.method, url), send, (error) => faultOf(error).status),
      );
    },
  };
}

async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Starts a long-running operation and returns the URL to follow it at. The SDK's poller is left idle. */
async function begin(
  signal: AbortSignal,
  start: (options: WriteOptions) => { submitted(): Promise<void> },
): Promise<string | undefined> {
  let url: string | undefined;
  const onResponse: WriteOptions["onResponse"] = ({ headers }) => {
    url = headers.get("azure-asyncoperation");
  };
  await start({ abortSignal: signal, onResponse }).submitted();
  return url;
}

/** The scale sets of one resource group. */
export class ScaleSetApi {
  readonly #config: AzureConfig;
  readonly #client: ComputeManagementClient;
  readonly #http = createDefaultHttpClient();

  constructor(context: ProviderContext, config: AzureConfig, credential: TokenCredential) {
    this.#config = config;
    this.#client = new ComputeManagementClient(credential, config.subscriptionId, {
      ...config.transport,
      endpoint: config.endpoint,
      httpClient: this.#http,
      credentials: { scopes: [config.scope] },
      userAgentOptions: { userAgentPrefix: context.flags.userAgent },
      // A write is repeated only after a new reading, and the next scan is the retry of a read.
      retryOptions: { maxRetries: 0 },
      additionalPolicies: [{ policy: watchfulPolicy(context, config), position: "perCall" }],
    });
  }

  list(abortSignal: AbortSignal): Promise<ScaleSet[]> {
    return collect(this.#client.virtualMachineScaleSets.list(this.#config.resourceGroup, { abortSignal }));
  }

  get(name: string, abortSignal: AbortSignal): Promise<ScaleSet> {
    return this.#client.virtualMachineScaleSets.get(this.#config.resourceGroup, name, { abortSignal });
  }

  machines(set: ScaleSet, abortSignal: AbortSignal): Promise<Machine[]> {
    const { resourceGroup } = this.#config;
    const options = { abortSignal, expand: "instanceView" };
    if (set.orchestrationMode !== "Flexible") {
      return collect(this.#client.virtualMachineScaleSetVMs.list(resourceGroup, set.name ?? "", options));
    }
    const filter = `'virtualMachineScaleSet/id' eq '${set.id}'`;
    return collect(this.#client.virtualMachines.list(resourceGroup, { ...options, filter }));
  }

  skus(location: string, abortSignal: AbortSignal): Promise<ResourceSku[]> {
    return collect(this.#client.resourceSkus.list({ filter: `location eq '${location}'`, abortSignal }));
  }

  /** A patch, which unlike a put cannot bring back a deleted set or undo another's edit. */
  setCapacity(set: ScaleSet, capacity: number, signal: AbortSignal): Promise<string | undefined> {
    const { resourceGroup, etags } = this.#config;
    const condition = etags && set.etag ? { ifMatch: set.etag } : {};
    const patch = { sku: { ...set.sku, capacity } };
    return begin(signal, (options) =>
      this.#client.virtualMachineScaleSets.update(resourceGroup, set.name ?? "", patch, { ...options, ...condition }),
    );
  }

  async deleteMachines(set: ScaleSet, instanceIds: string[], signal: AbortSignal): Promise<string | undefined> {
    const { resourceGroup, forceDelete } = this.#config;
    const send = (forceDeletion: boolean) =>
      begin(signal, (options) =>
        this.#client.virtualMachineScaleSets.deleteInstances(
          resourceGroup,
          set.name ?? "",
          { instanceIds },
          { ...options, forceDeletion },
        ),
      );
    try {
      return await send(forceDelete);
    } catch (error) {
      // Some sizes, such as isolated ones, cannot be deleted by force.
      if (forceDelete && error instanceof ArmError && error.failure.code === "OperationNotAllowed") return send(false);
      throw error;
    }
  }

  async operation(url: string, abortSignal: AbortSignal): Promise<OperationState> {
    const response = await this.#client.pipeline.sendRequest(this.#http, createPipelineRequest({ url, abortSignal }));
    return JSON.parse(response.bodyAsText ?? "{}") as OperationState;
  }
}
