import { generateKeyPair } from "node:crypto";
import { isIPv6 } from "node:net";
import { promisify } from "node:util";
import { InputError } from "../../model/errors.ts";
import type { ProviderContext } from "../context.ts";
import { envValue, readSecretFile } from "../shared/config.ts";
import { Http } from "./http.ts";
import type { Login } from "./session.ts";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const PROXYMUX_PORT = "12250";

/**
 * Trades the pod's service account token for an OCI session token. The SDK's own client cannot: it gives the
 * cluster's CA to `fetch` in an option that Node ignores, and it reads the token, which rotates, only once.
 */
export async function workloadIdentity(env: ProviderContext["env"]): Promise<Login> {
  const what = "OCI_USE_WORKLOAD_IDENTITY";
  const host = envValue(env, "KUBERNETES_SERVICE_HOST");
  if (!host) throw new InputError(`${what} works only in a pod: KUBERNETES_SERVICE_HOST is not set`);
  const port = envValue(env, "KUBERNETES_SERVICE_PORT_PROXYMUX") ?? PROXYMUX_PORT;
  const url = `https://${isIPv6(host) ? `[${host}]` : host}:${port}/resourcePrincipalSessionTokens`;
  const caPath = envValue(env, "OCI_KUBERNETES_SERVICE_ACCOUNT_CERT_PATH") ?? `${SERVICE_ACCOUNT}/ca.crt`;
  const tokenPath = envValue(env, "OCI_KUBERNETES_SERVICE_ACCOUNT_TOKEN_PATH") ?? `${SERVICE_ACCOUNT}/token`;
  const ca = await readSecretFile(what, caPath);

  return async (signal) => {
    const { publicKey, privateKey } = await promisify(generateKeyPair)("rsa", { modulusLength: 2048 });
    const body = JSON.stringify({ podKey: publicKey.export({ type: "spki", format: "der" }).toString("base64") });
    const authorization = `Bearer ${await readSecretFile(what, tokenPath)}`;
    const headers = { authorization, "content-type": "application/json" };
    // The endpoint is inside the cluster, so no proxy applies.
    const http = new Http({}, ca);
    const reply = await http.send({ method: "POST", url, headers, body }, signal).finally(() => http.close());
    const keyId = /"token"\s*:\s*"(ST\$[^"]+)"/.exec(Buffer.from(reply.body, "base64").toString())?.[1];
    if (reply.status !== 200 || !keyId) {
      throw new Error(`${url} gave no token (status ${reply.status}); workload identity needs an enhanced cluster`);
    }
    return {
      keyId,
      privateKey: privateKey.export({ type: "pkcs1", format: "pem" }).toString(),
      region: envValue(env, "OCI_RESOURCE_PRINCIPAL_REGION"),
    };
  };
}
