import { parseDurationMs, SECOND_MS } from "../../model/duration.ts";
import { InputError } from "../../model/errors.ts";
import { readUserFile } from "../../ports/files.ts";
import type { ProviderContext } from "../context.ts";
import { envValue } from "../shared/config.ts";
import { type NamedGroup, parseNodesFlags } from "../shared/flags.ts";
import { iniSection, parseIni } from "../shared/ini.ts";
import { type Discovery, parseDiscovery } from "./discovery.ts";
import { kindOf } from "./pool.ts";

const DEFAULT_REFRESH_MS = 30 * SECOND_MS;
const NANOSECONDS_PER_MS = 1e6;

export interface OciConfig {
  readonly named: readonly NamedGroup[];
  readonly discoveries: readonly Discovery[];
  /** The time between two lists of the pools. */
  readonly refreshMs: number;
  /** A second compartment in which to look for an instance pool's machines. */
  readonly memberCompartmentId: string | undefined;
}

export async function readConfig({ flags, env }: ProviderContext): Promise<OciConfig> {
  const named = parseNodesFlags(flags.nodes);
  for (const { min, max, name } of named) {
    if (kindOf(name)) continue;
    throw new InputError(
      `--nodes=${min}:${max}:${name}: expected an OCID that starts ocid1.nodepool or ocid1.instancepool`,
    );
  }
  const discoveries = flags.nodeGroupAutoDiscovery.map(parseDiscovery);
  if (named.length + discoveries.length === 0) {
    throw new InputError("no pool is configured: give --nodes=MIN:MAX:OCID or --node-group-auto-discovery");
  }

  const where = `--cloud-config ${flags.cloudConfig}`;
  const text = flags.cloudConfig ? await readUserFile("--cloud-config", flags.cloudConfig) : "";
  const file = iniSection(parseIni(text, where), "Global");
  return {
    named,
    discoveries,
    refreshMs:
      parseInterval(envValue(env, "OCI_REFRESH_INTERVAL"), "OCI_REFRESH_INTERVAL") ??
      parseInterval(file.get("refresh-interval")?.replace(/^\d+$/, toMilliseconds), `${where}: refresh-interval`) ??
      DEFAULT_REFRESH_MS,
    memberCompartmentId: envValue(env, "OCI_COMPARTMENT_ID") ?? (file.get("compartment-id") || undefined),
  };
}

// Go reads a duration in an INI file as a bare count of nanoseconds.
const toMilliseconds = (nanoseconds: string): string => `${Math.ceil(Number(nanoseconds) / NANOSECONDS_PER_MS)}ms`;

function parseInterval(text: string | undefined, where: string): number | undefined {
  if (!text) return undefined;
  const ms = parseDurationMs(text) ?? -1;
  if (ms < 0) throw new InputError(`${where}: expected a duration such as 2m, not "${text}"`);
  return ms || undefined;
}
