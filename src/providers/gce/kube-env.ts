import type { GroupOptions } from "../../model/group.ts";
import type { Labels } from "../../model/labels.ts";
import type { Resources } from "../../model/resources.ts";
import type { Taint } from "../../model/taints.ts";
import {
  parseGroupOptions,
  parseLabelList,
  parseQuantity,
  parseResourceList,
  parseTaintList,
} from "../shared/declared.ts";
import { parseBoolean, parseCount, splitList, splitOnce } from "../shared/syntax.ts";

/** What a template's `kube-env` metadata declares about its nodes. */
export interface KubeEnv {
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly extendedResources: Resources;
  readonly kubeReserved: Resources | undefined;
  /** By signal, such as `memory.available`. */
  readonly evictionHard: Labels;
  readonly os: string;
  readonly arch: string | undefined;
  readonly distribution: string;
  readonly storageSsdCount: number;
  readonly ignoresBootDisk: boolean;
  readonly options: Partial<GroupOptions>;
}

const VARIABLES = "AUTOSCALER_ENV_VARS";
const RESOURCE_LABEL_PREFIX = "clusterautoscaler-nodetemplate-resources.";
const DISTRIBUTIONS = ["cos", "cos_containerd", "ubuntu", "ubuntu_containerd", "windows_ltsc", "windows_sac"];

const unquote = (text: string): string => text.replace(/^["']|["']$/g, "").trim();

const QUOTED_VALUE = /^[\w.-]+:[ \t]+(?:'[^']*(?:''[^']*)*'|"[^"\\]*(?:\\.[^"\\]*)*")/gms;

/** YAML wants the further lines of a quoted value indented. Cluster Autoscaler's parser does not. */
const indentQuoted = (text: string): string => text.replace(QUOTED_VALUE, (entry) => entry.replaceAll("\n", "\n "));

async function parseMapping(text: string, warnings: string[]): Promise<Map<string, string>> {
  if (text.trim() === "") return new Map();
  const { isMap, isScalar, parseDocument } = await import("yaml");
  const source = indentQuoted(text.replace(/\r\n?/g, "\n"));
  const { contents, errors } = parseDocument(source, { schema: "failsafe", uniqueKeys: false });
  if (errors.length > 0 || !isMap(contents)) {
    // The parser's message would quote the text, which holds the node's credentials.
    warnings.push(`kube-env, line ${errors[0]?.linePos?.[0].line ?? 1}: not a YAML mapping, so it is ignored`);
    return new Map();
  }
  return new Map(
    contents.items.flatMap(({ key, value }) =>
      isScalar(key) && isScalar(value) ? [[String(key.value), String(value.value)]] : [],
    ),
  );
}

/** Reads `name=value;name=value`. The first of a repeated name wins. */
function parseVariables(text: string, warnings: string[]): Map<string, string> {
  const variables = new Map<string, string>();
  for (const item of splitList(text, ";")) {
    const [name, value] = splitOnce(item, "=");
    if (value === undefined) warnings.push(`${VARIABLES}: ${JSON.stringify(item)} is ignored; expected NAME=VALUE`);
    else if (!variables.has(unquote(name))) variables.set(unquote(name), unquote(value));
  }
  return variables;
}

function resourcesInLabels(labels: Labels, warnings: string[]): Resources {
  const amounts = Object.entries(labels).flatMap(([key, text]) => {
    if (!key.startsWith(RESOURCE_LABEL_PREFIX)) return [];
    const resource = key.slice(RESOURCE_LABEL_PREFIX.length);
    const amount = parseQuantity(resource, text, `label ${key}`, warnings);
    return amount === undefined ? [] : [[resource, amount] as const];
  });
  return Object.fromEntries(amounts);
}

/** Never fails: what is malformed is left out, with a line in `warnings`. */
export async function parseKubeEnv(text: string, warnings: string[]): Promise<KubeEnv> {
  const mapping = await parseMapping(text, warnings);
  const variables = parseVariables(mapping.get(VARIABLES) ?? "", warnings);

  function read<Value>(
    name: string,
    parse: (text: string, where: string, warnings: string[]) => Value,
    fallback = "",
  ): Value {
    if (!variables.has(name) && mapping.has(fallback))
      return parse(mapping.get(fallback) ?? "", `kube-env ${fallback}`, warnings);
    return parse(variables.get(name) ?? "", `${VARIABLES} ${name}`, warnings);
  }
  function readOne<Value>(
    name: string,
    expected: string,
    parse: (text: string) => Value | undefined,
  ): Value | undefined {
    const stated = variables.get(name);
    const value = stated ? parse(stated.toLowerCase()) : undefined;
    if (stated && value === undefined)
      warnings.push(`${VARIABLES} ${name}: ${JSON.stringify(stated)} is ignored; expected ${expected}`);
    return value;
  }
  const choose = (name: string, choices: readonly string[]): string | undefined =>
    readOne(name, `one of ${choices.join(", ")}`, (stated) => choices.find((choice) => choice === stated));

  const labels = read("node_labels", parseLabelList, "NODE_LABELS");
  const reserved =
    variables.get("kube_reserved") ?? /--kube-reserved=(\S+)/.exec(mapping.get("KUBELET_TEST_ARGS") ?? "")?.[1];
  return {
    labels,
    taints: read("node_taints", parseTaintList, "NODE_TAINTS"),
    extendedResources: { ...read("extended_resources", parseResourceList), ...resourcesInLabels(labels, warnings) },
    kubeReserved:
      reserved === undefined ? undefined : parseResourceList(unquote(reserved), "kube-env kube_reserved", warnings),
    // The kubelet itself writes `memory.available<100Mi`.
    evictionHard: read("evictionHard", (list, ...place) => parseLabelList(list.replaceAll("<", "="), ...place)),
    os: choose("os", ["linux", "windows"]) ?? "linux",
    arch: choose("arch", ["amd64", "arm64"]),
    distribution: choose("os_distribution", DISTRIBUTIONS) ?? "cos",
    storageSsdCount: readOne("ephemeral_storage_local_ssd_count", "a whole number", parseCount) ?? 0,
    ignoresBootDisk: readOne("BLOCK_EPH_STORAGE_BOOT_DISK", "true or false", parseBoolean) ?? false,
    options: parseGroupOptions(
      read("autoscaling_options", parseLabelList),
      "",
      `${VARIABLES} autoscaling_options`,
      warnings,
    ),
  };
}
