import { GIB } from "../../model/quantity.ts";
import { CPU, MEMORY, NVIDIA_GPU } from "../../model/resources.ts";
import { AMD_GPU, type Architecture, GAUDI, type InstanceSpec, NEURON } from "./specs.ts";

type Rules<Value> = readonly (readonly [family: RegExp, value: Value])[];

/** The first match counts. */
const ruleFor = <Value>(rules: Rules<Value>, family: string): Value | undefined =>
  rules.find(([pattern]) => pattern.test(family))?.[1];

/** A family with 0, or with no match, follows no rule and gets no size. Where sizes differ, the least counts. */
const GIB_PER_VCPU: Rules<number> = [
  [/^([cmrt]1|m2)$/, 0],
  [/^c[34]$/, 1.875],
  [/^c5n$/, 2.625],
  [/^(a1$|c\d|g5g$|inf1$|vt1$)/, 2],
  [/^m3$/, 3.75],
  [/^(m\d|t\d|(im4gn|g4dn|g4ad|g5|g6f?|d3en|h1|inf2|trn1n?)$)/, 4],
  [/^is4gen$/, 6],
  [/^r3$/, 7.5],
  [/^(r4|i2|i3|p3|d2)$/, 7.625],
  [/^(r\d|i\d|(z1d|g6e|g7e|gr6f?|d3|dl1|p3dn)$)/, 8],
  [/^(p5|p5en?|p6-b200|f2|trn2)$/, 32 / 3],
  [/^p4de?$/, 12],
  [/^(f1|x1)$/, 15.25],
  [/^(x2gd|x2idn|x8g|x8i)$/, 16],
  [/^x1e$/, 30.5],
  [/^x2ie(dn|zn)$/, 32],
];

/** The vCPUs of a plain `.metal`, which is a whole server. */
const METAL_VCPUS: Rules<number> = [
  [/^a1$/, 16],
  [/^(m5zn|z1d|x2iezn)$/, 48],
  [/^([cmr][67]g[dn]?|g5g|x2gd)$/, 64],
  [/^(c5n|i3)$/, 72],
  [/^([cmr]5[bdn]*|g4dn|i3en)$/, 96],
  [/^([cmr]6i[dn]*|i4i|x2ie?dn)$/, 128],
  [/^[cmr]6a$/, 192],
];

/** In vCPUs. Burstable types keep more vCPUs than this at the small end, but their memory follows it. */
const SMALL_SIZES = new Map(Object.entries({ nano: 1 / 8, micro: 1 / 4, small: 1 / 2, medium: 1, large: 2 }));

/** Types whose vCPUs and GiB are not in proportion to their size. */
const EXCEPTIONS = new Map(
  Object.entries({
    "c4.8xlarge": [36, 60],
    "d2.8xlarge": [36, 244],
    "i3.metal": [72, 512],
    "g7e.12xlarge": [48, 512],
    "g7e.24xlarge": [96, 1024],
    "g7e.48xlarge": [192, 2048],
    "hpc7g.4xlarge": [16, 128],
    "hpc7g.8xlarge": [32, 128],
    "hpc7g.16xlarge": [64, 128],
    "p5.4xlarge": [16, 256],
  } as const),
);

/** The resource of a family's accelerators, and their number by vCPUs where it is not one. */
const ACCELERATORS: Rules<readonly [resource: string, counts: Readonly<Record<number, number>>]> = [
  [/^g4ad$/, [AMD_GPU, { 32: 2, 64: 4 }]],
  [/^g5g$/, [NVIDIA_GPU, { 64: 2 }]],
  [/^g7e$/, [NVIDIA_GPU, { 48: 2, 96: 4, 192: 8 }]],
  [/^g4dn$/, [NVIDIA_GPU, { 48: 4, 96: 8 }]],
  [/^gr?\d/, [NVIDIA_GPU, { 48: 4, 96: 4, 192: 8 }]],
  [/^p\d/, [NVIDIA_GPU, { 32: 4, 64: 8, 96: 8, 192: 8 }]],
  [/^dl1$/, [GAUDI, { 96: 8 }]],
  [/^inf1$/, [NEURON, { 24: 4, 96: 16 }]],
  [/^inf\d/, [NEURON, { 96: 6, 192: 12 }]],
  [/^trn\d/, [NEURON, { 128: 16, 192: 16 }]],
];

const familyOf = (name: string): string => name.split(".")[0] ?? "";

/** Graviton's families have a "g" after the generation. Every Mac but the first is Arm too. */
export const architectureFromName = (name: string): Architecture =>
  /^(a1\.|mac[^1]|[a-z]+\d+g)/.test(name) ? "arm64" : "amd64";

/** The resource of the type's accelerators, if its family has any. */
export const acceleratorFromName = (name: string): string | undefined => ruleFor(ACCELERATORS, familyOf(name))?.[0];

function sizeFromName(name: string): readonly [vcpus: number, gib: number] | undefined {
  const [family = "", size = ""] = name.split(".");
  const multiple = /^(\d*)xlarge$|^metal-(\d+)xl$/.exec(size);
  const named = size === "metal" ? ruleFor(METAL_VCPUS, family) : SMALL_SIZES.get(size);
  const nominal = multiple ? 4 * Number(multiple[1] || multiple[2] || 1) : named;
  const gibPerVcpu = ruleFor(GIB_PER_VCPU, family);
  if (!nominal || !gibPerVcpu) return undefined;
  const fewestVcpus = !/^t\d/.test(family) || (family === "t2" && nominal < 1) ? 1 : 2;
  return [Math.max(nominal, fewestVcpus), nominal * gibPerVcpu];
}

/** What a name such as `m6g.2xlarge` says about the machine, for when EC2 may not be asked. */
export function instanceFromName(name: string): InstanceSpec | undefined {
  const size = EXCEPTIONS.get(name) ?? sizeFromName(name);
  if (!size) return undefined;
  const [vcpus, gib] = size;
  const [accelerator, counts] = ruleFor(ACCELERATORS, familyOf(name)) ?? [];
  return {
    name,
    arch: architectureFromName(name),
    resources: {
      [CPU]: vcpus * 1000,
      [MEMORY]: Math.round(gib * GIB),
      ...(accelerator && { [accelerator]: counts?.[vcpus] ?? 1 }),
    },
  };
}
