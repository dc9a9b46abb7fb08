import { InputError } from "../../model/errors.ts";
import type { ProviderContext } from "../context.ts";
import { ConfigKeys, envValue, readConfigFile, requireBoolean } from "../shared/config.ts";
import { parseCount } from "../shared/syntax.ts";

/** Each setting's keys in azure.json and its environment variables. Variables beat keys, and earlier beats later. */
const SOURCES = {
  resourceGroup: [["resourceGroup"], ["HOSTED_RESOURCE_GROUP", "ARM_RESOURCE_GROUP"]],
  subscriptionId: [["subscriptionId"], ["HOSTED_SUBSCRIPTION_ID", "ARM_SUBSCRIPTION_ID"]],
  cloud: [["cloud"], ["ARM_CLOUD"]],
  endpoint: [["hostedResourceProxyURL", "resourceManagerEndpoint"], ["HOSTED_RESOURCE_PROXY_URL"]],
  authorityHost: [[], ["AZURE_AUTHORITY_HOST"]],
  metadataHost: [[], ["AZURE_POD_IDENTITY_AUTHORITY_HOST"]],
  pricesUrl: [[], ["AZURE_RETAIL_PRICES_URL"]],
  caFile: [[], ["SSL_CERT_FILE"]],
  vmType: [["vmType"], ["ARM_VM_TYPE"]],
  deployment: [["deployment"], ["ARM_DEPLOYMENT"]],
  parametersPath: [[], ["ARM_DEPLOYMENT_PARAMETERS_FILE"]],
  keptDeployments: [["maxDeploymentsCount"], ["AZURE_MAX_DEPLOYMENT_COUNT"]],
  authMethod: [["authMethod"], []],
  tenantId: [["tenantId"], ["AZURE_TENANT_ID", "ARM_TENANT_ID"]],
  clientId: [["aadClientId"], ["AZURE_CLIENT_ID", "ARM_CLIENT_ID"]],
  clientSecret: [["aadClientSecret"], ["AZURE_CLIENT_SECRET", "ARM_CLIENT_SECRET"]],
  certificatePath: [["aadClientCertPath"], ["ARM_CLIENT_CERT_PATH"]],
  certificatePassword: [["aadClientCertPassword"], ["ARM_CLIENT_CERT_PASSWORD"]],
  managedIdentity: [["useManagedIdentityExtension"], ["ARM_USE_MANAGED_IDENTITY_EXTENSION"]],
  assignedIdentity: [["userAssignedIdentityID"], ["ARM_USER_ASSIGNED_IDENTITY_ID"]],
  workloadIdentity: [
    ["useWorkloadIdentityExtension", "useFederatedWorkloadIdentityExtension"],
    ["ARM_USE_WORKLOAD_IDENTITY_EXTENSION", "ARM_USE_FEDERATED_WORKLOAD_IDENTITY_EXTENSION"],
  ],
  tokenFile: [["aadFederatedTokenFile"], ["AZURE_FEDERATED_TOKEN_FILE"]],
  listSeconds: [
    ["vmssCacheTTL", "vmssCacheTTLInSeconds"],
    ["AZURE_VMSS_CACHE_TTL", "AZURE_VMSS_CACHE_TTL_IN_SECONDS"],
  ],
  membersSeconds: [
    ["vmssVmsCacheTTL", "vmssVirtualMachinesCacheTTLInSeconds"],
    ["AZURE_VMSS_VMS_CACHE_TTL", "AZURE_VMSS_VMS_CACHE_TTL_IN_SECONDS"],
  ],
  forceDelete: [["enableForceDelete"], ["AZURE_ENABLE_FORCE_DELETE"]],
  etags: [["enableVMSSEtag"], ["AZURE_ENABLE_VMSS_ETAG"]],
  fastDelete: [["enableFastDeleteOnFailedProvisioning"], ["AZURE_ENABLE_FAST_DELETE_ON_FAILED_PROVISIONING"]],
  scriptErrors: [["enableDetailedCSEMessage"], ["AZURE_ENABLE_DETAILED_CSE_MESSAGE"]],
  predictLabels: [["enableLabelPredictionsOnTemplate"], ["AZURE_ENABLE_LABEL_PREDICTIONS_ON_TEMPLATE"]],
} satisfies Record<string, [keys: string[], variables: string[]]>;

export type Setting = keyof typeof SOURCES;

/** azure.json, with the environment laid over it. */
export class Settings {
  readonly #file: ConfigKeys;
  readonly #env: ProviderContext["env"];

  constructor(file: ConfigKeys, env: ProviderContext["env"]) {
    this.#file = file;
    this.#env = env;
  }

  static async read({ flags, env }: ProviderContext): Promise<Settings> {
    const path = flags.cloudConfig;
    return new Settings(
      path ? await readConfigFile("--cloud-config", path) : new ConfigKeys({}, "--cloud-config"),
      env,
    );
  }

  text(setting: Setting): string | undefined {
    const [keys, variables] = SOURCES[setting];
    return envValue(this.#env, ...variables) ?? this.#file.text(...keys);
  }

  /** Whether azure.json has a mapping under this key that is not empty. */
  hasMapping(key: string): boolean {
    return Object.keys(this.#file.raw(key) ?? {}).length > 0;
  }

  isInEnvironment(setting: Setting): boolean {
    return envValue(this.#env, ...SOURCES[setting][1]) !== undefined;
  }

  /** Where the value came from, or else where it could be put. */
  where(setting: Setting): string {
    const [keys, variables]: [string[], string[]] = SOURCES[setting];
    const key = keys.find((each) => this.#file.text(each));
    const either = [variables.at(-1), keys[0] && `${keys[0]} in --cloud-config`].filter(Boolean).join(" or ");
    return variables.find((each) => envValue(this.#env, each)) ?? (key ? `${this.#file.where}: ${key}` : either);
  }

  fault(setting: Setting, cause: string): InputError {
    return new InputError(`${this.where(setting)}: ${cause}`);
  }

  required(setting: Setting, purpose: string): string {
    const text = this.text(setting);
    if (text === undefined) throw this.fault(setting, `must be set ${purpose}`);
    return text;
  }

  isOn(setting: Setting, fallback = false): boolean {
    const text = this.text(setting);
    return text === undefined ? fallback : requireBoolean(text, this.where(setting));
  }

  /** Zero stands for the default, as tools that write azure.json fill in every key. */
  count(setting: Setting, fallback: number, unit: string): number {
    const text = this.text(setting) ?? "0";
    const count = parseCount(text);
    if (count === undefined) throw this.fault(setting, `expected a whole number of ${unit}, not "${text}"`);
    return count || fallback;
  }

  /** Without a trailing slash. */
  url(setting: Setting): string | undefined {
    const text = this.text(setting);
    if (text !== undefined && !/^https?:\/\//i.test(text)) throw this.fault(setting, `"${text}" is not a URL`);
    return text?.replace(/\/$/, "");
  }
}
