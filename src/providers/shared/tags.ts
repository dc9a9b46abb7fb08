import type { GroupOptions } from "../../model/group.ts";
import type { Labels } from "../../model/labels.ts";
import type { Resources } from "../../model/resources.ts";
import type { Taint } from "../../model/taints.ts";
import { parseGroupOptions, parseQuantity, parseTaintValue } from "./declared.ts";

export interface TagSyntax {
  /** With its last separator, such as `k8s.io/cluster-autoscaler/node-template/`. */
  readonly prefix: string;
  readonly separator: string;
  /** Restores the characters that the cloud bars from a tag's name. */
  readonly decodeKey?: (key: string) => string;
}

export interface TemplateTags {
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly resources: Resources;
  readonly options: Partial<GroupOptions>;
}

/** Reads a group's `label`, `taint`, `resources` and `autoscaling-options` tags. */
export function parseTemplateTags(tags: Labels, syntax: TagSyntax, warnings: string[]): TemplateTags {
  const { prefix, separator, decodeKey = (key) => key } = syntax;

  function read<Value>(kind: string, parse: (key: string, text: string, where: string) => Value | undefined) {
    const start = prefix + kind + separator;
    return Object.entries(tags).flatMap(([name, text]): [string, Value][] => {
      if (!name.startsWith(start)) return [];
      const key = decodeKey(name.slice(start.length).trim());
      if (key === "") warnings.push(`tag ${name}: it is ignored; expected a key after the last "${separator}"`);
      const value = key === "" ? undefined : parse(key, text, `tag ${name}`);
      return value === undefined ? [] : [[key, value]];
    });
  }

  return {
    labels: Object.fromEntries(read("label", (_key, text) => text.trim())),
    taints: read("taint", (...tag) => parseTaintValue(...tag, warnings)).map(([, taint]) => taint),
    resources: Object.fromEntries(read("resources", (...tag) => parseQuantity(...tag, warnings))),
    options: parseGroupOptions(tags, `${prefix}autoscaling-options${separator}`, "tag", warnings),
  };
}
