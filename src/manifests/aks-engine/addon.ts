import type { JsonPlace } from "../json-place.ts";
import { checkKubernetesVersion, cloudOf } from "./cluster.ts";
import { type Container, readContainer } from "./container.ts";
import { ADDON_NAME, DEFAULT_CONFIG, DEPLOY_PARAMETERS, FIXED_FLAGS, SECRET_NAME } from "./defaults.ts";
import { BOUND_KEYS, hasOldBounds, type ManagedPool, readManagedPools, readVmType, type VmType } from "./pools.ts";

/** The addon of an API model, with every default filled in. */
export interface Addon {
  readonly mode: "EnsureExists" | "Reconcile";
  readonly vmType: VmType;
  readonly pools: readonly ManagedPool[];
  readonly config: Readonly<Record<string, string>>;
  readonly container: Container;
  readonly managedIdentity: boolean;
  readonly cloud: string;
}

export interface ReadOptions {
  readonly oldWindowsNames: boolean;
  /** Why Bellows would refuse a flag, if it would. */
  readonly flagFault: (name: string, value: string) => string | undefined;
  readonly warn: (message: string) => void;
}

const kubernetesConfigOf = (model: JsonPlace): JsonPlace =>
  model.field("properties").field("orchestratorProfile").field("kubernetesConfig");

/** The addon's entry in the model, unless it is absent or switched off. */
export function findEnabledAddon(model: JsonPlace): JsonPlace | undefined {
  if (!model.field("apiVersion").oneOf(["vlabs"])) model.field("apiVersion").fail("must be vlabs");
  if (!model.field("properties").present) model.field("properties").fail("is missing");
  const addons = kubernetesConfigOf(model).field("addons").items();
  const nameOf = (addon: JsonPlace): string => addon.field("name").text() || addon.field("name").fail("is missing");
  const [entry, second] = addons.filter((addon) => nameOf(addon).toLowerCase() === ADDON_NAME);
  second?.fail(`${ADDON_NAME} is listed twice`);
  entry?.allowOnly(["name", "enabled", "mode", "pools", "config", "containers", "data"]);
  return entry?.field("enabled").boolean() ? entry : undefined;
}

export function readAddon(model: JsonPlace, entry: JsonPlace, options: ReadOptions): Addon {
  if (entry.field("data").text() !== "") {
    entry.field("data").fail("replaces the addon's settings; remove it, or use the model that it was made from");
  }
  checkKubernetesVersion(model);
  const vmType = readVmType(model.field("properties"));
  if (vmType === "standard") {
    const secrets = `${SECRET_NAME} and ${DEPLOY_PARAMETERS.secretName}`;
    options.warn(`AKS Engine has no addon for availability sets, so make the Secrets ${secrets} yourself`);
  }
  const listsPools = entry.field("pools").items().length > 0;
  if (hasOldBounds(entry)) {
    const effect = listsPools
      ? "are ignored, because pools is set"
      : "now bound the first pool; others keep their count";
    options.warn(`${entry.field("config").path}: min-nodes and max-nodes ${effect}`);
  }
  return {
    mode: entry.field("mode").oneOf(["EnsureExists", "Reconcile"]) ?? "EnsureExists",
    vmType,
    pools: readManagedPools(model.field("properties"), entry, options.oldWindowsNames),
    config: readConfig(entry.field("config"), options),
    container: readContainer(entry.field("containers")),
    managedIdentity: usesManagedIdentity(model, hasOldBounds(entry) && !listsPools),
    cloud: cloudOf(model),
  };
}

function readConfig(config: JsonPlace, { flagFault, warn }: ReadOptions): Record<string, string> {
  const values = { ...DEFAULT_CONFIG };
  for (const [name, place] of config.entries()) {
    const value = place.text();
    if (value === "" || BOUND_KEYS.includes(name)) continue;
    if (!/^[a-z][a-z0-9-]*$/.test(name)) place.fail("is not the name of a flag");
    if (name === "nodes" || Object.hasOwn(FIXED_FLAGS, name)) place.fail("is set by the addon itself; remove it");
    const fault = flagFault(name, value);
    if (fault) place.fail(fault);
    if (name === "node-autoprovisioning-enabled" && /^[1t]/i.test(value)) {
      place.fail("the azure provider cannot create groups; remove it");
    }
    if (!Object.hasOwn(DEFAULT_CONFIG, name)) warn(`${place.path}: AKS Engine ignores this key, but Bellows obeys it`);
    values[name] = value;
  }
  return values;
}

// AKS Engine turns managed identity on for new clusters only, and only where it can work.
function usesManagedIdentity(model: JsonPlace, upgraded: boolean): boolean {
  const stated = kubernetesConfigOf(model).field("useManagedIdentity").boolean();
  if (stated !== undefined) return stated;
  const masters = model.field("properties").field("masterProfile").field("availabilityProfile");
  const scaleSetMasters = masters.oneOf(["AvailabilitySet", "VirtualMachineScaleSets"]) === "VirtualMachineScaleSets";
  return !upgraded && !scaleSetMasters;
}

/** Puts a manifest in place of the addon's settings, which AKS Engine refuses beside `data`. */
export function embedManifest(entry: JsonPlace, manifest: string): void {
  for (const setting of ["pools", "config", "containers"]) entry.set(setting, undefined);
  entry.set("name", ADDON_NAME);
  entry.set("enabled", true);
  entry.set("mode", entry.field("mode").oneOf(["EnsureExists", "Reconcile"]));
  entry.set("data", Buffer.from(manifest).toString("base64"));
}
