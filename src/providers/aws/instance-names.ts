import { GIB } from "../../model/quantity.ts";
import { CPU, MEMORY, NVIDIA_GPU } from "../../model/resources.ts";
import type { InstanceSpec } from "./specs.ts";

const NAME = /^(([a-z]+)\d+([a-z-]*))\.(?:(nano|micro|small|medium|large)|(\d*)xlarge|metal-(\d+)xl)$/;

/** The first match counts. A family with 0, or with no match, follows no rule and gets no size. */
const GIB_PER_VCPU: readonly [RegExp, number][] = [
  [/^([cmrt]1|m2|[cmr]3|c4|i2)$/, 0],
  [/^c5n$/, 2.625],
  [/^(a1$|c\d|g5g$)/, 2],
  [/^(m\d|t\d|im4gn$|g4dn$|g4ad$|g5$|g6$)/, 4],
  [/^is4gen$/, 6],
  [/^(r4|i3|p3)$/, 7.625],
  [/^(r\d|i\d|z1d$|g6e$|gr6$)/, 8],
  [/^p4de?$/, 12],
  [/^(x2gd|x2idn|x8g)$/, 16],
  [/^x2ie(dn|zn)$/, 32],
];

/** In vCPUs. Burstable types keep more vCPUs than this at the small end, but their memory follows it. */
const SMALL_SIZES: Record<string, number> = { nano: 1 / 8, micro: 1 / 4, small: 1 / 2, medium: 1, large: 2 };

function gpuCount(family: string, vcpus: number): number {
  if (family === "p3") return vcpus / 8;
  if (family.startsWith("p")) return 8;
  if (family === "g4ad") return Math.ceil(vcpus / 16);
  if (family === "g5g") return vcpus === 64 ? 2 : 1;
  if (!family.startsWith("g")) return 0;
  return vcpus === 192 ? 8 : vcpus === 48 || vcpus === 96 ? 4 : 1;
}

/** What a name such as `m6g.2xlarge` says about the machine, for when EC2 may not be asked. */
export function instanceFromName(name: string): InstanceSpec | undefined {
  const [, family = "", series, options = "", small, multiple, metalMultiple] = NAME.exec(name) ?? [];
  const gibPerVcpu = GIB_PER_VCPU.find(([pattern]) => pattern.test(family))?.[1];
  if (!gibPerVcpu) return undefined;
  const size = small ? (SMALL_SIZES[small] ?? 0) : 4 * Number(multiple || metalMultiple || 1);
  const fewestVcpus = series !== "t" || (family === "t2" && size < 1) ? 1 : 2;
  const vcpus = Math.max(size, fewestVcpus);
  const gpus = gpuCount(family, vcpus);
  return {
    name,
    arch: family === "a1" || options.startsWith("g") ? "arm64" : "amd64",
    resources: {
      [CPU]: vcpus * 1000,
      [MEMORY]: Math.round(size * gibPerVcpu * GIB),
      ...(gpus > 0 && { [family === "g4ad" ? "amd.com/gpu" : NVIDIA_GPU]: gpus }),
    },
  };
}
