import common from "oci-common";
import { unlessAborted } from "../../kube/exchange.ts";
import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import type { Clock } from "../../ports/clock.ts";
import type { ProviderContext } from "../context.ts";
import { withDeadline } from "../shared/calls.ts";
import { envSwitch, envUrl } from "../shared/config.ts";
import { readApiKey } from "./api-key.ts";
import { CALL_TIMEOUT_MS } from "./http.ts";
import { workloadIdentity } from "./workload-identity.ts";

const KEY_REREAD_MS = 10 * MINUTE_MS;
const LOGIN_RETRY_MS = 5 * SECOND_MS;

export interface SigningKey {
  readonly keyId: string;
  readonly privateKey: string;
  /** The region that comes with the credentials. */
  readonly region: string | undefined;
}

export type Login = (signal: AbortSignal) => Promise<SigningKey>;

export interface Identity {
  readonly signer: common.RequestSigner;
  readonly region: string | undefined;
}

export async function chooseLogin(env: ProviderContext["env"]): Promise<Login> {
  if (envSwitch(env, "OCI_USE_WORKLOAD_IDENTITY")) return workloadIdentity(env);
  if (envSwitch(env, "OCI_USE_INSTANCE_PRINCIPAL") || envSwitch(env, "OKE_USE_INSTANCE_PRINCIPAL")) {
    return instancePrincipal(env);
  }
  // A bad key is reported at the start, not at the first call.
  await readApiKey(env);
  return () => readApiKey(env);
}

function instancePrincipal(env: ProviderContext["env"]): Login {
  const builder = new common.InstancePrincipalsAuthenticationDetailsProviderBuilder();
  const [metadata, federation] = [envUrl(env, "OCI_METADATA_BASE_URL"), envUrl(env, "OCI_SDK_AUTH_CLIENT_REGION_URL")];
  if (metadata) builder.metadataBaseUrl = metadata;
  if (federation) builder.federationEndpoint = federation;
  return async () => {
    const provider = await builder.build();
    const keyId = await provider.getKeyId();
    return { keyId, privateKey: provider.getPrivateKey(), region: builder.getRegion()?.regionId };
  };
}

/** When a session token expires. An API key does not. */
function expiryMsOf(keyId: string): number | undefined {
  const claims = keyId.startsWith("ST$") ? Buffer.from(keyId.split(".")[1] ?? "", "base64url").toString() : "";
  const seconds = /"exp"\s*:\s*(\d+)/.exec(claims)?.[1];
  return seconds === undefined ? undefined : Number(seconds) * SECOND_MS;
}

// The SDK rejects with plain objects too.
const causeOf = (error: unknown): string => (error as { message?: string } | undefined)?.message ?? String(error);

/** Keeps one signed-in identity, and renews it at half its life. Concurrent calls share one sign-in. */
export class Session {
  readonly #login: Login;
  readonly #clock: Clock;
  #identity: Promise<Identity> | undefined;
  #renewMs = Number.POSITIVE_INFINITY;
  #last: { readonly identity: Identity; readonly expiryMs: number } | undefined;

  constructor(login: Login, clock: Clock) {
    this.#login = login;
    this.#clock = clock;
  }

  identity(signal: AbortSignal): Promise<Identity> {
    if (!this.#identity || this.#clock.now() >= this.#renewMs) {
      this.#renewMs = Number.POSITIVE_INFINITY;
      this.#identity = this.#signIn(signal);
    }
    return this.#identity;
  }

  /** For when the cloud no longer accepts the signature. */
  renewSoon(): void {
    this.#renewMs = Math.min(this.#renewMs, this.#clock.now() + LOGIN_RETRY_MS);
  }

  async #signIn(signal: AbortSignal): Promise<Identity> {
    try {
      const { keyId, privateKey, region } = await withDeadline(signal, CALL_TIMEOUT_MS, (deadline) =>
        unlessAborted(this.#login(deadline), deadline),
      );
      const [nowMs, expiryMs] = [this.#clock.now(), expiryMsOf(keyId)];
      this.#renewMs =
        nowMs + (expiryMs === undefined ? KEY_REREAD_MS : Math.max((expiryMs - nowMs) / 2, LOGIN_RETRY_MS));
      const key = { getKeyId: async () => keyId, getPrivateKey: () => privateKey, getPassphrase: () => null };
      const identity = { signer: new common.DefaultRequestSigner(key), region };
      this.#last = { identity, expiryMs: expiryMs ?? Number.POSITIVE_INFINITY };
      return identity;
    } catch (error) {
      this.renewSoon();
      if (this.#last && this.#clock.now() < this.#last.expiryMs) return this.#last.identity;
      throw new Error(`cannot sign in to OCI: ${causeOf(error)}`, { cause: error });
    }
  }
}
