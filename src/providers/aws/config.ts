import { InputError } from "../../model/errors.ts";
import { readUserFile } from "../../ports/files.ts";
import type { ProviderContext } from "../context.ts";
import { envValue, requireUrl } from "../shared/config.ts";
import { discoveryError, type NamedGroup, parseDiscoveryFlag, parseNodesFlags } from "../shared/flags.ts";
import { type IniSection, parseIni } from "../shared/ini.ts";
import { parseCount } from "../shared/syntax.ts";

const DEFAULT_READ_ATTEMPTS = 3;

/** A `[ServiceOverride "x"]` section. */
export interface ServiceOverride {
  readonly service: string;
  readonly region: string;
  readonly url: string;
  readonly signingRegion: string;
  readonly signingName: string | undefined;
}

export interface AwsConfig {
  readonly named: ReadonlyMap<string, NamedGroup>;
  /** A discovered group has all of these tags. An empty value stands for any. */
  readonly wantedTags: readonly (readonly [key: string, value: string])[];
  readonly overrides: readonly ServiceOverride[];
  readonly readAttempts: number;
  /** A name or a URL. */
  readonly interruptionQueue: string | undefined;
}

function readOverride({ subsection, values }: IniSection, file: string): ServiceOverride {
  const where = `${file}: [ServiceOverride "${subsection}"]`;
  const required = (key: string): string => {
    const value = values.get(key.toLowerCase());
    if (!value) throw new InputError(`${where} needs ${key}`);
    return value;
  };
  return {
    service: required("Service").toLowerCase(),
    region: required("Region").toLowerCase(),
    url: requireUrl(required("URL"), `${where} URL`),
    signingRegion: required("SigningRegion").toLowerCase(),
    signingName: values.get("signingname") || undefined,
  };
}

async function readOverrides(path: string): Promise<ServiceOverride[]> {
  if (path === "") return [];
  const where = `--cloud-config ${path}`;
  const overrides = new Map<string, ServiceOverride>();
  for (const section of parseIni(await readUserFile("--cloud-config", path), where)) {
    if (section.name !== "serviceoverride") continue;
    const override = readOverride(section, where);
    const scope = `${override.service} in ${override.region}`;
    if (overrides.has(scope)) throw new InputError(`${where}: two ServiceOverride sections are for ${scope}`);
    overrides.set(scope, override);
  }
  return [...overrides.values()];
}

function readWantedTags(value: string): [string, string][] {
  const tags = parseDiscoveryFlag(value, { prefix: "asg:tag=" });
  if (tags.length === 0) throw discoveryError(value, "it names no tag");
  return tags;
}

function readQueue(value: string): string | undefined {
  const queue = value.trim();
  if (queue === "") return undefined;
  // In a FIFO queue, a message that is left there would hold up those behind it.
  if (/^(https?:\/\/[^/\s]+\/\d+\/)?[\w-]{1,80}$/.test(queue)) return queue;
  throw new InputError(`--aws-interruption-queue: "${value}" is not the name or the URL of a standard SQS queue`);
}

export async function readConfig({ flags, env }: ProviderContext): Promise<AwsConfig> {
  const attempts = envValue(env, "AWS_MAX_ATTEMPTS");
  const readAttempts = attempts === undefined ? DEFAULT_READ_ATTEMPTS : parseCount(attempts);
  if (readAttempts === undefined) throw new InputError(`AWS_MAX_ATTEMPTS: expected a whole number, not "${attempts}"`);
  return {
    named: new Map(parseNodesFlags(flags.nodes).map((group) => [group.name, group])),
    wantedTags: flags.nodeGroupAutoDiscovery.flatMap(readWantedTags),
    overrides: await readOverrides(flags.cloudConfig),
    readAttempts,
    interruptionQueue: readQueue(flags.awsInterruptionQueue),
  };
}
