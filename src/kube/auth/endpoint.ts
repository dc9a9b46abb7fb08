/** Chooses among a kubeconfig, `--kubernetes` and the pod's service account. */
import { InputError } from "../../model/errors.ts";
import type { KubeConnection } from "../connection.ts";
import type { Environment } from "../transport.ts";
import { ANONYMOUS, type Endpoint } from "./credentials.ts";
import { parseServer } from "./server.ts";
import { inCluster, serviceAccountToken } from "./service-account.ts";

async function fromKubeconfig(...args: [string, string | undefined, Environment, URL?]): Promise<Endpoint> {
  const { readKubeconfig } = await import("./kubeconfig.ts");
  return readKubeconfig(...args);
}

function booleanIn(query: URLSearchParams, name: string): boolean | undefined {
  const text = query.get(name);
  if (text === null) return undefined;
  if (/^(1|t|true|0|f|false)$/i.test(text)) return /^[1t]/i.test(text);
  throw new InputError(`--kubernetes: ${name} must be true or false, not "${text}"`);
}

/** As in Cluster Autoscaler, the flag gives the address, and its query says where the credentials come from. */
async function fromFlag(text: string, env: Environment, accountDirectory: string | undefined): Promise<Endpoint> {
  const server = parseServer("--kubernetes", text);
  const query = server.searchParams;
  const authFile = query.get("auth");
  // Outside a pod there is no account, and plain HTTP, as to `kubectl proxy`, would give its token away.
  const hasAccount = Boolean(env.KUBERNETES_SERVICE_HOST) && server.protocol === "https:";

  let endpoint: Endpoint = { server, tls: {}, credentials: ANONYMOUS };
  if (hasAccount && booleanIn(query, "inClusterConfig") !== false) endpoint = await inCluster(env, accountDirectory);
  else if (authFile) endpoint = await fromKubeconfig(authFile, undefined, env, server);
  const usesToken = booleanIn(query, "useServiceAccount");
  return {
    ...endpoint,
    server,
    tls: { ...endpoint.tls, insecure: booleanIn(query, "insecure") ?? endpoint.tls.insecure },
    credentials: usesToken ? await serviceAccountToken(accountDirectory) : endpoint.credentials,
  };
}

/** Reads the connection's files. A fault in them throws an `InputError`. */
export function endpointOf(
  { kubeconfig, context, server }: Pick<KubeConnection, "kubeconfig" | "context" | "server">,
  env: Environment,
  accountDirectory?: string,
): Promise<Endpoint> {
  if (kubeconfig) return fromKubeconfig(kubeconfig, context, env);
  return server ? fromFlag(server, env, accountDirectory) : inCluster(env, accountDirectory);
}
