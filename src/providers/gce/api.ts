// The package's entry point would also load the alpha and beta APIs.
import { compute_v1 } from "@googleapis/compute/build/v1.js";
import type { AuthClient, OAuth2Client } from "google-auth-library";
import { SECOND_MS } from "../../model/duration.ts";
import { InputError } from "../../model/errors.ts";
import type { LaunchFailure, Outcome } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { allPages } from "../shared/batch.ts";
import { recorded, withDeadline } from "../shared/calls.ts";
import { envValue } from "../shared/config.ts";
import { ACCEPTED, launchFailure, refused } from "../shared/outcome.ts";
import { splitOnce } from "../shared/syntax.ts";
import { ThrottleGate } from "../shared/throttle.ts";
import { faultOf, throttleOf } from "./errors.ts";
import { lastSegment, type TemplateName, type ZonalName } from "./names.ts";

export type Manager = compute_v1.Schema$InstanceGroupManager;
export type Member = compute_v1.Schema$ManagedInstance;
export type InstanceTemplate = compute_v1.Schema$InstanceTemplate;
export type Operation = compute_v1.Schema$Operation;

export interface Listing {
  readonly managers: readonly Manager[];
  /** Zones whose groups are missing from the list. */
  readonly unreachableZones: readonly string[];
}

interface CallOptions {
  readonly signal: AbortSignal;
  readonly retry: false;
}

export type Send<Data> = (compute: compute_v1.Compute, options: CallOptions) => Promise<{ data: Data }>;

const CALL_TIMEOUT_MS = 30 * SECOND_MS;
const OPERATION_PATIENCE_MS = 20 * SECOND_MS;
const MOST_WAITS = 10;

/** An endpoint from the variable that the gcloud command reads, such as a Private Service Connect address. */
export function endpointOverride(env: ProviderContext["env"], api: "COMPUTE" | "CLOUDBILLING"): string | undefined {
  const name = `CLOUDSDK_API_ENDPOINT_OVERRIDES_${api}`;
  const url = envValue(env, name);
  if (url !== undefined && !URL.canParse(url)) throw new InputError(`${name}: "${url}" is not a URL`);
  return url;
}

export const managerParams = ({
  project,
  zone,
  name,
}: ZonalName): { project: string; zone: string; instanceGroupManager: string } => ({
  project,
  zone,
  instanceGroupManager: name,
});

const paged = (pageToken: string | undefined): { pageToken?: string } => (pageToken ? { pageToken } : {});

/** Compute Engine, with each call counted, bounded in time and held back while it throttles. */
export class ComputeApi {
  readonly #context: ProviderContext;
  readonly #compute: compute_v1.Compute;
  readonly #gate: ThrottleGate;

  constructor(context: ProviderContext, auth: AuthClient) {
    const rootUrl = endpointOverride(context.env, "COMPUTE");
    const [product, version = "0"] = splitOnce(context.flags.userAgent, "/");
    this.#context = context;
    this.#gate = new ThrottleGate(
      context.clock,
      throttleOf(() => context.clock.now()),
    );
    this.#compute = new compute_v1.Compute({
      // The SDK takes any client, though its types name only some.
      auth: auth as OAuth2Client,
      userAgentDirectives: [{ product, version }],
      ...(rootUrl && { rootUrl }),
    });
  }

  async call<Data>(
    operation: string,
    signal: AbortSignal,
    send: Send<Data>,
    timeoutMs = CALL_TIMEOUT_MS,
  ): Promise<Data> {
    const bounded = () => withDeadline(signal, timeoutMs, (own) => send(this.#compute, { signal: own, retry: false }));
    const counted = () => recorded(this.#context, operation, bounded, (error) => faultOf(error).status);
    return (await this.#gate.run(counted)).data;
  }

  /** Every group of a project in one call, whatever the number of zones. */
  async listManagers(project: string, signal: AbortSignal): Promise<Listing> {
    const unreachableZones: string[] = [];
    const managers = await allPages(async (token) => {
      const page = await this.call("instanceGroupManagers.aggregatedList", signal, (compute, options) =>
        compute.instanceGroupManagers.aggregatedList({ project, returnPartialSuccess: true, ...paged(token) }, options),
      );
      const scopes = Object.entries(page.items ?? {});
      const failed = scopes.filter(([, { warning }]) => warning?.code === "UNREACHABLE").map(([scope]) => scope);
      unreachableZones.push(...[...failed, ...(page.unreachables ?? [])].map(lastSegment));
      return { items: scopes.flatMap(([, scope]) => scope.instanceGroupManagers ?? []), next: page.nextPageToken };
    });
    return { managers, unreachableZones };
  }

  getManager(ref: ZonalName, signal: AbortSignal): Promise<Manager> {
    return this.call("instanceGroupManagers.get", signal, (compute, options) =>
      compute.instanceGroupManagers.get(managerParams(ref), options),
    );
  }

  listMembers(ref: ZonalName, signal: AbortSignal): Promise<Member[]> {
    return allPages(async (token) => {
      const page = await this.call("instanceGroupManagers.listManagedInstances", signal, (compute, options) =>
        compute.instanceGroupManagers.listManagedInstances({ ...managerParams(ref), ...paged(token) }, options),
      );
      return { items: page.managedInstances, next: page.nextPageToken };
    });
  }

  getTemplate({ project, region, name }: TemplateName, signal: AbortSignal): Promise<InstanceTemplate> {
    const params = { project, instanceTemplate: name };
    return this.call("instanceTemplates.get", signal, (compute, options) =>
      region
        ? compute.regionInstanceTemplates.get({ ...params, region }, options)
        : compute.instanceTemplates.get(params, options),
    );
  }

  listMachineTypes({ project, zone }: ZonalName, signal: AbortSignal): Promise<compute_v1.Schema$MachineType[]> {
    return allPages(async (token) => {
      const page = await this.call("machineTypes.list", signal, (compute, options) =>
        compute.machineTypes.list({ project, zone, ...paged(token) }, options),
      );
      return { items: page.items, next: page.nextPageToken };
    });
  }

  getOperation({ project, zone, name }: ZonalName, signal: AbortSignal): Promise<Operation> {
    return this.call("operations.get", signal, (compute, options) =>
      compute.zoneOperations.get({ project, zone, operation: name }, options),
    );
  }

  /** How an operation ended, or undefined when it is still under way or cannot be followed. */
  async finish(
    project: string,
    started: Operation,
    signal: AbortSignal,
    patienceMs = OPERATION_PATIENCE_MS,
  ): Promise<Outcome | undefined> {
    let operation = started;
    const params = { project, operation: started.name ?? "" };
    const wait: Send<Operation> = (compute, options) => {
      if (started.zone) return compute.zoneOperations.wait({ ...params, zone: lastSegment(started.zone) }, options);
      if (!started.region) return compute.globalOperations.wait(params, options);
      return compute.regionOperations.wait({ ...params, region: lastSegment(started.region) }, options);
    };
    await withDeadline(signal, patienceMs, async (own) => {
      // A wait may come back early.
      for (let waits = 0; waits < MOST_WAITS && operation.status !== "DONE"; waits++) {
        operation = await this.call("operations.wait", own, wait, patienceMs);
      }
    }).catch((error: unknown) => {
      this.#context.log.debug(`Operation ${params.operation} cannot be followed: ${faultOf(error).message}`);
    });
    return operation.status === "DONE" ? outcomeOf(operation) : undefined;
  }
}

export function failureOfOperation({ error }: Operation): LaunchFailure | undefined {
  const [first] = error?.errors ?? [];
  return first && launchFailure(first.code ?? "", first.message ?? "");
}

function outcomeOf(operation: Operation): Outcome {
  const failure = failureOfOperation(operation);
  if (!failure) return ACCEPTED;
  const [{ kind, code, message }, { httpErrorStatusCode }] = [failure, operation];
  if (kind !== "other") return refused(kind, `${code}: ${message}`);
  if ((httpErrorStatusCode ?? 0) >= 500) return { kind: "unknown", message: `${code}: ${message}` };
  return refused(httpErrorStatusCode === 403 ? "denied" : "invalid", `${code}: ${message}`);
}
