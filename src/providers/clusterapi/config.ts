import type { KubeConnection } from "../../kube/connection.ts";
import { InputError } from "../../model/errors.ts";
import { type Labels, labelOf } from "../../model/labels.ts";
import type { ProviderContext } from "../context.ts";
import { envValue } from "../shared/config.ts";
import { discoveryError, parseDiscoveryFlag } from "../shared/flags.ts";

export const DEFAULT_API_GROUP = "cluster.x-k8s.io";

const ARCHITECTURES = ["amd64", "arm64", "ppc64le", "s390x"];
const DNS_NAME = /^[a-z\d]([a-z\d.-]*[a-z\d])?$/;

/** One `--node-group-auto-discovery` flag. All that it states must hold. */
export interface Filter {
  readonly namespace: string | undefined;
  readonly clusterName: string | undefined;
  readonly labels: Labels;
}

export interface Config {
  readonly connection: KubeConnection;
  /** Also the prefix of Cluster API's labels and annotations. */
  readonly apiGroup: string;
  readonly version: string | undefined;
  readonly defaultArch: string;
  readonly filters: readonly Filter[];
}

function parseFilter(flag: string): Filter {
  const pairs = parseDiscoveryFlag(flag, { prefix: "clusterapi:" });
  // As a label, a bare "prod" would match nothing, and no group would ever scale.
  const bare = pairs.find(([key, value]) => value === "" && !flag.replace(/\s/g, "").includes(`${key}=`));
  if (bare) throw discoveryError(flag, `expected KEY=VALUE, not "${bare[0]}"`);
  const { namespace, clusterName, ...labels } = Object.fromEntries(pairs);
  if (namespace && !DNS_NAME.test(namespace)) throw discoveryError(flag, `"${namespace}" is not a namespace's name`);
  return { namespace: namespace || undefined, clusterName: clusterName || undefined, labels };
}

function managementConnection({ flags, kube }: ProviderContext): KubeConnection {
  if (!flags.cloudConfig && !flags.clusterapiCloudConfigAuthoritative) return kube;
  return { ...kube, kubeconfig: flags.cloudConfig || undefined, context: undefined, server: undefined };
}

export function readConfig(context: ProviderContext): Config {
  const { env, flags, log } = context;
  const nameIn = (variable: string): string | undefined => {
    const name = envValue(env, variable)?.toLowerCase();
    if (name && !DNS_NAME.test(name)) throw new InputError(`${variable}: "${name}" is not a DNS name`);
    return name;
  };
  const arch = envValue(env, "CAPI_SCALE_ZERO_DEFAULT_ARCH")?.toLowerCase() ?? "amd64";
  const isKnown = ARCHITECTURES.includes(arch);
  if (!isKnown)
    log.warn(`CAPI_SCALE_ZERO_DEFAULT_ARCH: "${arch}" is not one of ${ARCHITECTURES.join(", ")}; using amd64`);
  const flagged = flags.nodeGroupAutoDiscovery.map(parseFilter);
  return {
    connection: managementConnection(context),
    apiGroup: nameIn("CAPI_GROUP") ?? DEFAULT_API_GROUP,
    version: nameIn("CAPI_VERSION"),
    defaultArch: isKnown ? arch : "amd64",
    filters: flagged.length > 0 ? flagged : [{ namespace: undefined, clusterName: undefined, labels: {} }],
  };
}

export function isDiscovered(filters: readonly Filter[], group: Filter): boolean {
  return filters.some(
    ({ namespace = group.namespace, clusterName = group.clusterName, labels }) =>
      namespace === group.namespace &&
      clusterName === group.clusterName &&
      Object.entries(labels).every(([key, value]) => labelOf(group.labels, key) === value),
  );
}

/** Undefined stands for all namespaces. */
export function watchedNamespaces(filters: readonly Filter[]): (string | undefined)[] {
  const namespaces = new Set(filters.map((filter) => filter.namespace));
  return namespaces.has(undefined) ? [undefined] : [...namespaces];
}
