import { InputError, messageOf } from "../../model/errors.ts";
import { compilePattern, type Pattern } from "../../model/pattern.ts";
import { readUserFile } from "../../ports/files.ts";
import type { ProviderContext } from "../context.ts";
import { envValue } from "../shared/config.ts";
import { type Bounds, discoveryError, parseDiscoveryFlag, parseNodesFlags } from "../shared/flags.ts";
import { iniSection, parseIni } from "../shared/ini.ts";
import { readMetadata } from "../shared/metadata.ts";
import { parseCount } from "../shared/syntax.ts";
import { groupId, lastSegment, parseGroupUrl, regionOf, type ZonalName } from "./names.ts";

export interface NamedMig extends Bounds {
  readonly ref: ZonalName;
}

export interface Discovery {
  readonly project: string;
  readonly covers: (zone: string) => boolean;
  readonly rules: readonly (Bounds & { readonly matches: Pattern })[];
}

export interface GceConfig {
  /** By group id. */
  readonly named: ReadonlyMap<string, NamedMig>;
  readonly discovery: Discovery | undefined;
  /** A service that trades the machine's own token for another. */
  readonly tokenExchange: { readonly url: string; readonly body: string } | undefined;
}

export function readGceMetadata(env: ProviderContext["env"], path: string): Promise<string> {
  const host = envValue(env, "GCE_METADATA_HOST") ?? "169.254.169.254";
  return readMetadata(`http://${host}/computeMetadata/v1/${path}`, { "Metadata-Flavor": "Google" });
}

function parseNamed(values: readonly string[]): Map<string, NamedMig> {
  const entries = parseNodesFlags(values).map(({ name, min, max }) => {
    const ref = parseGroupUrl(name);
    if (ref) return [groupId(ref), { ref, min, max }] as const;
    const expected = "https://www.googleapis.com/compute/v1/projects/PROJECT/zones/ZONE/instanceGroups/NAME";
    throw new InputError(`--nodes=${min}:${max}:${name}: expected the URL of a zonal group, ${expected}`);
  });
  return new Map(entries);
}

function parseRule(value: string): Discovery["rules"][number] {
  const pairs = parseDiscoveryFlag(value, { prefix: "mig:" });
  const [stranger] = pairs.find(([key]) => !/^(namePrefix|min|max)$/i.test(key)) ?? [];
  if (stranger) throw discoveryError(value, `"${stranger}" is not one of namePrefix, min, max`);
  const keys = new Map(pairs.map(([key, text]) => [key.toLowerCase(), text]));
  const [prefix, min, max] = [
    keys.get("nameprefix"),
    parseCount(keys.get("min") ?? "0"),
    parseCount(keys.get("max") ?? ""),
  ];
  if (!prefix) throw discoveryError(value, "namePrefix is missing");
  if (min === undefined) throw discoveryError(value, "min must be a whole number of 0 or more");
  if (!max) throw discoveryError(value, "max must be a whole number of 1 or more");
  if (min > max) throw discoveryError(value, `min ${min} is above max ${max}`);
  try {
    return { min, max, matches: compilePattern(`^(?:${prefix}).+`) };
  } catch (error) {
    throw discoveryError(value, `namePrefix is not a valid pattern: ${messageOf(error)}`);
  }
}

export async function readConfig({ flags, env }: ProviderContext): Promise<GceConfig> {
  const named = parseNamed(flags.nodes);
  const rules = flags.nodeGroupAutoDiscovery.map(parseRule);
  const text = flags.cloudConfig ? await readUserFile("--cloud-config", flags.cloudConfig) : "";
  const global = iniSection(parseIni(text, `--cloud-config ${flags.cloudConfig}`), "global");

  const url = global.get("token-url");
  // Cluster set-up scripts write "nil" for no exchange.
  const tokenExchange = url && url !== "nil" ? { url, body: global.get("token-body") ?? "" } : undefined;
  if (tokenExchange && !URL.canParse(tokenExchange.url)) {
    throw new InputError(`--cloud-config ${flags.cloudConfig}: token-url is not a URL`);
  }
  if (rules.length === 0) return { named, discovery: undefined, tokenExchange };

  async function locate(key: string, path: string): Promise<string> {
    try {
      return global.get(key) || lastSegment(await readGceMetadata(env, path));
    } catch (error) {
      throw new InputError(
        `--cloud-config sets no ${key}, and the metadata server cannot tell it: ${messageOf(error)}`,
      );
    }
  }
  const project = await locate("project-id", "project/project-id");
  const location = await locate("local-zone", "instance/zone");
  const covers = (zone: string): boolean =>
    flags.regional ? regionOf(zone) === regionOf(location) : zone === location;
  return { named, discovery: { project, covers, rules }, tokenExchange };
}

/** The bounds that the flags give a group, or undefined when it is not ours. */
export function boundsOf({ named, discovery }: GceConfig, ref: ZonalName): Bounds | undefined {
  const discovered = discovery?.project === ref.project && discovery.covers(ref.zone);
  return named.get(groupId(ref)) ?? (discovered ? discovery.rules.find((rule) => rule.matches(ref.name)) : undefined);
}
