import { InputError } from "../model/errors.ts";
import type { Provider } from "../ports/provider.ts";
import type { CreateProvider, ProviderContext } from "./context.ts";

// Each cloud's SDK costs tens of megabytes, so only the chosen one is loaded.
const LOADERS = new Map<string, () => Promise<{ createProvider: CreateProvider }>>([
  ["aws", () => import("./aws/index.ts")],
  ["azure", () => import("./azure/index.ts")],
  ["clusterapi", () => import("./clusterapi/index.ts")],
  ["externalgrpc", () => import("./externalgrpc/index.ts")],
  ["gce", () => import("./gce/index.ts")],
  ["oci", () => import("./oci/index.ts")],
  ["oci-oke", () => import("./oci/index.ts")],
  ["rancher", () => import("./rancher/index.ts")],
]);

export const PROVIDER_NAMES: readonly string[] = [...LOADERS.keys()];

export async function loadProvider(context: ProviderContext): Promise<Provider> {
  const name = context.flags.cloudProvider;
  const load = LOADERS.get(name);
  if (!load) throw new InputError(`--cloud-provider: "${name}" is not one of ${PROVIDER_NAMES.join(", ")}`);
  return (await load()).createProvider(context);
}
