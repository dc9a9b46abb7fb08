import { readFileSync } from "node:fs";
import type { Agent } from "node:http";
import { AutoScalingClient, type AutoScalingClientConfig } from "@aws-sdk/client-auto-scaling";
import { createAgent } from "../../kube/transport.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import type { ProviderContext } from "../context.ts";
import { envUrl, envValue } from "../shared/config.ts";
import type { ServiceOverride } from "./config.ts";

type Credentials = NonNullable<AutoScalingClientConfig["credentials"]>;
type Environment = ProviderContext["env"];

export type ServiceName = "autoscaling" | "ec2" | "eks" | "pricing" | "sqs" | "sts";

/** What every client of the SDK is built from. */
export interface ClientSettings {
  readonly region: string;
  readonly endpoint?: string;
  readonly signingName?: string;
  readonly credentials?: Credentials;
  readonly maxAttempts: number;
  readonly customUserAgent: string;
  readonly requestHandler: { readonly httpAgent: Agent; readonly httpsAgent: Agent };
}

async function findRegion(env: Environment): Promise<string> {
  try {
    return envValue(env, "AWS_REGION", "AWS_DEFAULT_REGION") ?? (await new AutoScalingClient().config.region());
  } catch (error) {
    throw new InputError(`AWS_REGION is not set, and the SDK found no region: ${messageOf(error)}`);
  }
}

function readCaBundle(env: Environment): string | undefined {
  const path = envValue(env, "AWS_CA_BUNDLE");
  try {
    return path && readFileSync(path, "latin1");
  } catch (error) {
    throw new InputError(`AWS_CA_BUNDLE: cannot read ${path}: ${messageOf(error)}`);
  }
}

/** The region, identity, endpoints and connections that the clients share. */
export class Session {
  readonly region: string;
  readonly #context: ProviderContext;
  readonly #overrides: readonly ServiceOverride[];
  readonly #ca: string | undefined;
  readonly #agents: Agent[] = [];
  #credentials: Credentials | undefined;

  private constructor(context: ProviderContext, region: string, overrides: readonly ServiceOverride[]) {
    this.region = region;
    this.#context = context;
    this.#overrides = overrides.filter((override) => override.region === region);
    this.#ca = readCaBundle(context.env);
  }

  static async open(context: ProviderContext, overrides: readonly ServiceOverride[]): Promise<Session> {
    // The SDK's version is pinned, so its notice about later ones would only break up the log.
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
    const session = new Session(context, await findRegion(context.env), overrides);
    session.#credentials = await session.#statedCredentials();
    // A client wraps its source, or the SDK's chain, in a cache that all the others can then use.
    session.#credentials = new AutoScalingClient(await session.settings("autoscaling")).config.credentials;
    return session;
  }

  async settings(service: ServiceName, region = this.region): Promise<ClientSettings> {
    const { env, flags } = this.#context;
    const override = this.#overrides.find((each) => each.service === service);
    const variable = `AWS_ENDPOINT_URL_${service === "autoscaling" ? "AUTO_SCALING" : service.toUpperCase()}`;
    const endpoint = override?.url ?? envUrl(env, variable, "AWS_ENDPOINT_URL");
    // The host only decides whether the proxy applies; the SDK resolves its own.
    const domain = region.startsWith("cn-") ? "amazonaws.com.cn" : "amazonaws.com";
    const usual = `https://${service === "pricing" ? "api.pricing" : service}.${region}.${domain}`;
    const agent = await createAgent(endpoint ?? usual, { env, tls: { ca: this.#ca } });
    this.#agents.push(agent);
    return {
      region: override?.signingRegion ?? region,
      ...(endpoint && { endpoint }),
      ...(override?.signingName && { signingName: override.signingName }),
      ...(this.#credentials && { credentials: this.#credentials }),
      // The SDK would repeat a termination whose reply was lost, and ignores the pause that a throttle asks for.
      maxAttempts: 1,
      customUserAgent: flags.userAgent,
      requestHandler: { httpAgent: agent, httpsAgent: agent },
    };
  }

  close(): void {
    for (const agent of this.#agents) agent.destroy();
  }

  /** Keys, IRSA or pod identity, in the order of Go's SDK. Profiles and instance roles are left to the SDK's chain. */
  async #statedCredentials(): Promise<Credentials | undefined> {
    const value = (...names: string[]): string | undefined => envValue(this.#context.env, ...names);
    const accessKeyId = value("AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY");
    const secretAccessKey = value("AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY");
    const sessionToken = value("AWS_SESSION_TOKEN");
    if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, ...(sessionToken && { sessionToken }) };

    const [roleArn, webIdentityTokenFile] = [value("AWS_ROLE_ARN"), value("AWS_WEB_IDENTITY_TOKEN_FILE")];
    if (webIdentityTokenFile) {
      if (!roleArn) throw new InputError("AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not");
      const { fromTokenFile } = await import("@aws-sdk/credential-provider-web-identity");
      const roleSessionName = value("AWS_ROLE_SESSION_NAME") ?? "bellows";
      const clientConfig = await this.settings("sts");
      return fromTokenFile({ roleArn, webIdentityTokenFile, roleSessionName, clientConfig });
    }

    const uri = value("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const tokenFile = value("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    if (!uri || !tokenFile || value("AWS_PROFILE")) return undefined;
    const { fromHttp } = await import("@aws-sdk/credential-provider-http");
    try {
      return fromHttp({ awsContainerCredentialsFullUri: uri, awsContainerAuthorizationTokenFile: tokenFile });
    } catch (error) {
      throw new InputError(`AWS_CONTAINER_CREDENTIALS_FULL_URI: ${messageOf(error)}`);
    }
  }
}
