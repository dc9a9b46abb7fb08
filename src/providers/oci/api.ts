import common from "oci-common";
import { messageOf } from "../../model/errors.ts";
import type { ProviderContext } from "../context.ts";
import { allPages } from "../shared/batch.ts";
import { recorded } from "../shared/calls.ts";
import { envUrl, envValue } from "../shared/config.ts";
import type { CloudFault } from "../shared/outcome.ts";
import { parseRetryAfterMs, ThrottleGate } from "../shared/throttle.ts";
import type { Http, HttpReply } from "./http.ts";
import type { Identity, Session } from "./session.ts";

export const PAGE_SIZE = 1000;

// Compute's clients cost as much memory as the rest of the SDK, and node pools of flexible shapes need none.
const core = () => import("oci-core/lib/client.js");
const CLIENTS = {
  containerEngine: async () => (await import("oci-containerengine/lib/client.js")).ContainerEngineClient,
  compute: async () => (await core()).ComputeClient,
  computeManagement: async () => (await core()).ComputeManagementClient,
  virtualNetwork: async () => (await core()).VirtualNetworkClient,
  workRequests: async () => (await import("oci-workrequests/lib/client.js")).WorkRequestClient,
};
type Service = keyof typeof CLIENTS;
type ClientOf<Name extends Service> = InstanceType<Awaited<ReturnType<(typeof CLIENTS)[Name]>>>;

const SINGLE_ATTEMPT: common.ClientConfiguration = {
  retryConfiguration: common.NoRetryConfigurationDetails,
  circuitBreaker: new common.CircuitBreaker({ disableClientCircuitBreaker: true }),
};

/** An answer other than 2xx. */
class OciRefusal extends Error {
  readonly fault: CloudFault;

  constructor(operation: string, { status, headers, body }: HttpReply, nowMs: number) {
    const { code = `HTTP ${status}`, message = "no reason given" } = errorBodyOf(body);
    super(`${operation}: ${code}: ${message}`);
    this.fault = {
      status,
      code,
      message: this.message,
      retryAfterMs: parseRetryAfterMs(headers["retry-after"], nowMs),
    };
  }
}

function errorBodyOf(body: string): { code?: string; message?: string } {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    return {};
  }
}

export const faultOf = (error: unknown): CloudFault =>
  error instanceof OciRefusal ? error.fault : { message: messageOf(error) };

/** Calls OCI through the SDK's clients and signer, once, within a deadline, and keeping to `Retry-After`. */
export class OciApi {
  readonly #context: ProviderContext;
  readonly #session: Session;
  readonly #http: Http;
  readonly #gate: ThrottleGate;
  readonly #hosts: { readonly oke: string | undefined; readonly core: string | undefined };
  readonly #poolRegion: string | undefined;

  /** `poolRegion` is the last resort, for when neither the credentials nor OCI_REGION name one. */
  constructor(context: ProviderContext, session: Session, http: Http, poolRegion: string | undefined) {
    const { env, clock } = context;
    this.#context = context;
    this.#session = session;
    this.#http = http;
    this.#gate = new ThrottleGate(clock, (error) => (faultOf(error).status === 429 ? faultOf(error) : undefined));
    this.#hosts = { oke: envUrl(env, "OKE_HOST_OVERRIDE"), core: envUrl(env, "OCI_CORE_HOST_OVERRIDE") };
    this.#poolRegion = poolRegion;
  }

  call<Name extends Service, Result>(
    service: Name,
    operation: string,
    signal: AbortSignal,
    use: (client: ClientOf<Name>) => Promise<Result>,
  ): Promise<Result> {
    return this.#gate.run(async () => {
      const [Client, identity] = await Promise.all([CLIENTS[service](), this.#session.identity(signal)]);
      return new Promise<Result>((resolve, reject) => {
        // The SDK would print each failure to the console and drop its headers, so failures go around it.
        const send = (request: common.HttpRequest): Promise<Response> =>
          new Promise((answer) => void this.#send(operation, request, identity, signal).then(answer, reject));
        const client = new Client({ httpClient: { send } }, SINGLE_ATTEMPT);
        const host = service === "containerEngine" ? this.#hosts.oke : this.#hosts.core;
        if (host) client.endpoint = host;
        else client.regionId = this.#regionOf(identity);
        use(client as ClientOf<Name>).then(resolve, reject);
      });
    });
  }

  list<Name extends Service, Item>(
    service: Name,
    operation: string,
    signal: AbortSignal,
    use: (client: ClientOf<Name>, paging: Paging) => Promise<{ items: Item[]; opcNextPage: string }>,
  ): Promise<Item[]> {
    return allPages(async (token) => {
      // The SDK puts query values into the URL as they are.
      const paging = { limit: PAGE_SIZE, ...(token && { page: encodeURIComponent(token) }) };
      const { items, opcNextPage } = await this.call(service, operation, signal, (client) => use(client, paging));
      return { items, next: opcNextPage };
    });
  }

  #regionOf(identity: Identity): string {
    const region = identity.region ?? envValue(this.#context.env, "OCI_REGION") ?? this.#poolRegion;
    if (!region) throw new Error("the OCI region is not known; set OCI_REGION");
    return common.Region.getRegionIdFromShortCode(region);
  }

  async #send(
    operation: string,
    request: common.HttpRequest,
    { signer }: Identity,
    signal: AbortSignal,
  ): Promise<Response> {
    // It is asynchronous, whatever its type says.
    await Promise.resolve(signer.signHttpRequest(request));
    const headers = Object.fromEntries(request.headers);
    headers["user-agent"] = `${headers["user-agent"]} ${this.#context.flags.userAgent}`;
    const exchange = async (): Promise<HttpReply> => {
      const reply = await this.#http.send(
        { method: request.method, url: request.uri, headers, body: request.body },
        signal,
      );
      if (reply.status === 401) this.#session.renewSoon();
      if (reply.status < 200 || reply.status > 299) throw new OciRefusal(operation, reply, this.#context.clock.now());
      return reply;
    };
    const reply = await recorded(this.#context, operation, exchange, (error) => faultOf(error).status);
    const replyHeaders = Object.entries(reply.headers).map(([name, value]): [string, string] => [name, String(value)]);
    return new Response(reply.body || null, { status: reply.status, headers: replyHeaders });
  }
}

interface Paging {
  readonly limit: number;
  readonly page?: string;
}
