import { type AuthClient, GoogleAuth, type JWTInput, OAuth2Client } from "google-auth-library";
import { SECOND_MS } from "../../model/duration.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import { readUserFile } from "../../ports/files.ts";
import type { ProviderContext } from "../context.ts";
import { envValue } from "../shared/config.ts";
import { type GceConfig, readGceMetadata } from "./config.ts";

const KEY_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS";
const SCOPES = ["compute", "cloud-billing.readonly"].map((scope) => `https://www.googleapis.com/auth/${scope}`);
const DEFAULT_TOKEN_URI = "https://oauth2.googleapis.com/token";
const TOKEN_TIMEOUT_MS = 30 * SECOND_MS;
// The metadata server hands out one token until about five minutes before its end.
const REFRESH_MARGIN_MS = 60 * SECOND_MS;

function clientFrom(fetchToken: NonNullable<OAuth2Client["refreshHandler"]>): OAuth2Client {
  const client = new OAuth2Client({ eagerRefreshThresholdMillis: REFRESH_MARGIN_MS });
  client.refreshHandler = fetchToken;
  return client;
}

/** The machine's service account, or the pod's under Workload Identity. */
const metadataClient = (env: ProviderContext["env"]): OAuth2Client =>
  clientFrom(async () => {
    const text = await readGceMetadata(env, "instance/service-accounts/default/token");
    const token = JSON.parse(text) as { access_token: string; expires_in: number };
    return { access_token: token.access_token, expiry_date: Date.now() + token.expires_in * SECOND_MS };
  });

const exchangeClient = (own: OAuth2Client, { url, body }: NonNullable<GceConfig["tokenExchange"]>): OAuth2Client =>
  clientFrom(async () => {
    const { data } = await own.request<{ accessToken?: string; expireTime?: string }>({
      url,
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
      responseType: "json",
      timeout: TOKEN_TIMEOUT_MS,
    });
    if (!data.accessToken) throw new Error("token-url answered without an accessToken");
    return { access_token: data.accessToken, expiry_date: Date.parse(data.expireTime ?? "") || Date.now() };
  });

async function keyFileClient(path: string): Promise<AuthClient> {
  const text = await readUserFile(KEY_VARIABLE, path);
  let key: JWTInput & { token_uri?: string };
  let client: AuthClient;
  try {
    key = JSON.parse(text) as typeof key;
    client = new GoogleAuth({ scopes: SCOPES }).fromJSON(key);
  } catch (error) {
    // A syntax error quotes the text around it, which may be the private key.
    const cause = error instanceof SyntaxError ? "not valid JSON" : messageOf(error);
    throw new InputError(`${KEY_VARIABLE} ${path}: ${cause}`);
  }
  // Google's Go library obeys a key's token_uri, which private endpoints rely on. The Node one does not.
  client.transporter.interceptors.request.add({
    resolved: async (request) => {
      if (request.url.href !== DEFAULT_TOKEN_URI) return request;
      return {
        ...request,
        url: new URL(key.token_uri ?? DEFAULT_TOKEN_URI),
        signal: AbortSignal.timeout(TOKEN_TIMEOUT_MS),
      };
    },
  });
  return client;
}

/** The first that is configured: a token exchange, a key file, the metadata server. */
export async function authenticate(config: GceConfig, env: ProviderContext["env"]): Promise<AuthClient> {
  if (config.tokenExchange) return exchangeClient(metadataClient(env), config.tokenExchange);
  const path = envValue(env, KEY_VARIABLE);
  return path ? keyFileClient(path) : metadataClient(env);
}
