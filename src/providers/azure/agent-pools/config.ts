import { InputError } from "../../../model/errors.ts";
import { readUserFile } from "../../../ports/files.ts";
import type { ProviderFlags } from "../../context.ts";
import type { NamedGroup } from "../../shared/flags.ts";
import type { Selection } from "../selection.ts";
import type { Settings } from "../settings.ts";

/** A deployment's parameters. They hold the cluster's keys, so no message may quote them. */
export type Parameters = Readonly<Record<string, { readonly value?: unknown }>>;

export interface PoolConfig {
  readonly pools: readonly NamedGroup[];
  /** The deployment that made the cluster. */
  readonly deployment: string;
  readonly keptDeployments: number;
  /** Reads them afresh, since a mounted Secret changes when the cluster is upgraded. */
  readParameters(): Promise<Parameters>;
}

const PARAMETERS_PATH = "/var/lib/azure/azuredeploy.parameters.json";
const KEPT_DEPLOYMENTS = 10;

const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Resource Manager and azure.json both take names in any letter case. */
export const valueAt = <Value>(mapping: Readonly<Record<string, Value>> | undefined, name: string): Value | undefined =>
  Object.entries(mapping ?? {}).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];

async function readParameters(what: string, path: string, key: string): Promise<Parameters> {
  const text = await readUserFile(what, path);
  let document: unknown;
  try {
    document = JSON.parse(text);
  } catch {
    throw new InputError(`${what}: ${path} is not valid JSON`);
  }
  const parameters = isMapping(document) ? valueAt(document, key) : undefined;
  if (!isMapping(parameters) || Object.keys(parameters).length === 0) {
    throw new InputError(`${what}: ${path} has no "${key}"`);
  }
  const [bare] = Object.entries(parameters).find(([, parameter]) => !isMapping(parameter)) ?? [];
  if (bare !== undefined) throw new InputError(`${what}: ${path}: ${key}.${bare} must have the form {"value": ...}`);
  return parameters as Parameters;
}

export async function readPoolConfig(
  settings: Settings,
  selection: Selection,
  flags: ProviderFlags,
): Promise<PoolConfig> {
  if (selection.tags.length > 0) {
    throw settings.fault("vmType", "--node-group-auto-discovery finds only scale sets; name each pool with --nodes");
  }
  if (selection.named.has("master")) throw new InputError("--nodes: master is the control plane, not an agent pool");
  const deployment = settings.required("deployment", "to the name of the deployment that made the cluster");
  const path = settings.text("parametersPath");
  const read =
    path === undefined && settings.hasMapping("deploymentParameters")
      ? () => readParameters("--cloud-config", flags.cloudConfig, "deploymentParameters")
      : () => readParameters("the deployment's parameters", path ?? PARAMETERS_PATH, "parameters");
  await read();
  return {
    pools: [...selection.named.values()],
    deployment,
    keptDeployments: settings.count("keptDeployments", KEPT_DEPLOYMENTS, "deployments"),
    readParameters: read,
  };
}
