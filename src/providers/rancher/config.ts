import { parseServer } from "../../kube/auth/server.ts";
import { InputError } from "../../model/errors.ts";
import type { ProviderContext } from "../context.ts";
import { envValue, readConfigFile } from "../shared/config.ts";

const NAME = /^[a-z\d]([a-z\d.-]*[a-z\d])?$/;
const TOKEN = /^[!-~]+$/;

export interface RancherConfig {
  readonly url: string;
  readonly token: string;
  readonly clusterName: string;
  readonly clusterNamespace: string;
  /** The version of the Machines, such as `v1beta1`. */
  readonly machineVersion: string | undefined;
}

export async function readConfig({ flags, env }: ProviderContext): Promise<RancherConfig> {
  if (!flags.cloudConfig) {
    throw new InputError("--cloud-config: Rancher needs a file with url, token, clusterName and clusterNamespace");
  }
  const file = await readConfigFile("--cloud-config", flags.cloudConfig);

  function setting(key: string, variable?: string): { readonly value: string; readonly where: string } {
    const override = variable && envValue(env, variable);
    if (variable && override) return { value: override, where: variable };
    const value = file.text(key);
    if (!value)
      throw new InputError(`${file.where}: ${key} is missing${variable ? `, and ${variable} is not set` : ""}`);
    return { value, where: `${file.where}: ${key}` };
  }

  // Names become parts of paths and selectors.
  function name(key: string, variable?: string): string {
    const { value, where } = setting(key, variable);
    if (!NAME.test(value)) throw new InputError(`${where} must be lower-case letters, digits, "-" and "."`);
    return value;
  }

  const [url, token] = [setting("url", "RANCHER_URL"), setting("token", "RANCHER_TOKEN")];
  if (!TOKEN.test(token.value)) throw new InputError(`${token.where} must be one word of ASCII, without "Bearer"`);
  return {
    url: parseServer(url.where, url.value).href,
    token: token.value,
    clusterName: name("clusterName", "RANCHER_CLUSTER_NAME"),
    clusterNamespace: name("clusterNamespace"),
    machineVersion: file.text("clusterAPIVersion") && name("clusterAPIVersion"),
  };
}
