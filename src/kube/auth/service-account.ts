import { join } from "node:path";
import { InputError } from "../../model/errors.ts";
import { readUserFile } from "../../ports/files.ts";
import type { Environment } from "../transport.ts";
import { bearer, type Endpoint, type LoadCredentials, REREAD_MS } from "./credentials.ts";
import { parseServer } from "./server.ts";

const SERVICE_ACCOUNT_DIRECTORY = "/var/run/secrets/kubernetes.io/serviceaccount";

export function tokenFile(what: string, path: string): LoadCredentials {
  return async (nowMs) => ({ authorization: bearer(await readUserFile(what, path)), expiresMs: nowMs + REREAD_MS });
}

export async function serviceAccountToken(directory = SERVICE_ACCOUNT_DIRECTORY): Promise<LoadCredentials> {
  const credentials = tokenFile("the service account's token", join(directory, "token"));
  // Read once now, so that a pod without a mounted token is told so at start.
  await credentials(0);
  return credentials;
}

export async function inCluster(env: Environment, directory = SERVICE_ACCOUNT_DIRECTORY): Promise<Endpoint> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = env;
  if (!host) {
    throw new InputError("not running in a cluster (KUBERNETES_SERVICE_HOST is not set): give --kubeconfig");
  }
  const credentials = await serviceAccountToken(directory);
  return {
    server: parseServer("KUBERNETES_SERVICE_HOST", `${host.includes(":") ? `[${host}]` : host}:${port}`),
    tls: { ca: await readUserFile("the service account's certificate", join(directory, "ca.crt")) },
    credentials,
  };
}
