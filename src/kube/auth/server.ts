import { homedir } from "node:os";
import { join } from "node:path";
import { InputError } from "../../model/errors.ts";
import { readUserFile } from "../../ports/files.ts";
import type { Environment } from "../transport.ts";
import { type Endpoint, type LoadCredentials, tokenFile } from "./credentials.ts";

const SERVICE_ACCOUNT_DIRECTORY = "/var/run/secrets/kubernetes.io/serviceaccount";

/** `scheme` is for an address that has none. */
export function parseServer(what: string, text: string, scheme = "https"): URL {
  const whole = text.includes("://") ? text.trim() : `${scheme}://${text.trim()}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  if (url?.protocol === "https:" || url?.protocol === "http:") return url;
  throw new InputError(`${what} must be an https:// or http:// URL`);
}

/** The files that kubectl would read, in the form that `KubeConnection.kubeconfig` takes. */
export const defaultKubeconfig = (env: Environment): string =>
  env.KUBECONFIG || join(env.HOME || homedir(), ".kube", "config");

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
