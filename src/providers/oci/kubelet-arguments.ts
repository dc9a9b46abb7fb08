import type { Labels } from "../../model/labels.ts";
import { PODS, type Resources, sumResources } from "../../model/resources.ts";
import type { Taint } from "../../model/taints.ts";
import { parseLabelList, parseQuantity, parseResourceList, parseTaintList } from "../shared/declared.ts";

export interface KubeletSettings {
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly reserved: Resources;
  readonly maxPods: number | undefined;
}

/** Reads what a node pool's `kubelet-extra-args` metadata says about its nodes. */
export function parseKubeletArguments(text: string, warnings: string[]): KubeletSettings {
  const words = text.replace(/["']/g, "").split(/\s+/);
  const valuesOf = (flag: string): string[] =>
    words.flatMap((word, index) => {
      if (word === flag) return words[index + 1] ?? [];
      return word.startsWith(`${flag}=`) ? word.slice(flag.length + 1) : [];
    });
  const read = <Value>(flag: string, parse: (text: string, where: string, warnings: string[]) => Value): Value =>
    parse(valuesOf(flag).join(","), `metadata kubelet-extra-args ${flag}`, warnings);

  const maxPods = valuesOf("--max-pods").at(-1);
  return {
    labels: read("--node-labels", parseLabelList),
    taints: read("--register-with-taints", parseTaintList),
    reserved: sumResources([read("--kube-reserved", parseResourceList), read("--system-reserved", parseResourceList)]),
    maxPods: maxPods ? parseQuantity(PODS, maxPods, "metadata kubelet-extra-args --max-pods", warnings) : undefined,
  };
}
