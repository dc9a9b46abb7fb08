/** What all calls to Azure Resource Manager share. */
import { ComputeManagementClient } from "@azure/arm-compute";
import {
  createDefaultHttpClient,
  type HttpClient,
  isRestError,
  type PipelinePolicy,
  type PipelineResponse,
} from "@azure/core-rest-pipeline";
import type { TokenCredential } from "@azure/identity";
import { SECOND_MS } from "../../model/duration.ts";
import type { ProviderContext } from "../context.ts";
import { recorded, withDeadline } from "../shared/calls.ts";
import { parseRetryAfterMs, ThrottleGate } from "../shared/throttle.ts";
import type { AzureConfig } from "./config.ts";
import { ArmError, faultOf } from "./errors.ts";

interface WriteOptions {
  readonly abortSignal: AbortSignal;
  readonly onResponse: (response: { headers: { get(name: string): string | undefined } }) => void;
}

const CALL_TIMEOUT_MS = 60 * SECOND_MS;
const NEVER = new AbortController().signal;

/** Such as `GET virtualMachineScaleSets/virtualMachines`: the path without its names. */
function operationOf(method: string, { pathname }: URL): string {
  const [, rest = ""] = pathname.split(/\/providers\/Microsoft\.\w+\//i);
  return `${method} ${rest
    .split("/")
    .filter((_, index) => index % 2 === 0)
    .join("/")}`;
}

/** The older clients throw for an error status, and the newer ones return it. */
function responseOf(error: unknown): PipelineResponse {
  if (isRestError(error) && error.response && error.response.status >= 400) return error.response;
  throw error;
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
          const response = await next(request).catch(responseOf);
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

export async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** Starts a long-running operation and returns the URL to follow it at. The SDK's poller is left idle. */
export async function begin(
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

/** Sends a deletion by force if that is wanted. Some sizes, such as isolated ones, refuse it. */
export async function forceIfAllowed<Result>(
  force: boolean,
  send: (force: boolean) => Promise<Result>,
): Promise<Result> {
  try {
    return await send(force);
  } catch (error) {
    if (force && error instanceof ArmError && error.failure.code === "OperationNotAllowed") return send(false);
    throw error;
  }
}

/** The compute client, and what it takes to make another that keeps to the same pauses. */
export interface Arm {
  readonly config: AzureConfig;
  readonly credential: TokenCredential;
  readonly options: { readonly httpClient: HttpClient };
  readonly compute: ComputeManagementClient;
}

export function connect(context: ProviderContext, config: AzureConfig, credential: TokenCredential): Arm {
  const options = {
    ...config.transport,
    endpoint: config.endpoint,
    httpClient: createDefaultHttpClient(),
    userAgentOptions: { userAgentPrefix: context.flags.userAgent },
    // A write is repeated only after a new reading, and the next scan is the retry of a read.
    retryOptions: { maxRetries: 0 },
    additionalPolicies: [{ policy: watchfulPolicy(context, config), position: "perCall" as const }],
  };
  const credentials = { scopes: [config.scope] };
  const compute = new ComputeManagementClient(credential, config.subscriptionId, { ...options, credentials });
  return { config, credential, options, compute };
}
