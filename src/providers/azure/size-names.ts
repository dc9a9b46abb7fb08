/** What Azure's naming rules say of a size. A role on one resource group may not read the list of sizes. */

export interface Size {
  readonly name: string;
  readonly cpus: number;
  readonly memoryGib: number;
  readonly gpus: number;
  readonly arch: "amd64" | "arm64";
}

/** The family and number, the cores left to a constrained size, and the rest. */
const NAME = /^standard_([a-z]+)(\d+)(?:-(\d+))?(.*?)(?:_promo)?$/;

/** Cores and GiB of the sizes whose number is a rank, or whose memory follows no rule. */
const IRREGULAR: readonly [RegExp, Readonly<Record<number, readonly [number, number]>>][] = [
  [/^ds? (_v2)?$/, { 1: [1, 3.5], 2: [2, 7], 3: [4, 14], 4: [8, 28], 5: [16, 56] }],
  [/^ds? (_v2)?$/, { 11: [2, 14], 12: [4, 28], 13: [8, 56], 14: [16, 112], 15: [20, 140] }],
  [/^b s$/, { 1: [1, 1], 2: [2, 4] }],
  [/^b ms$/, { 1: [1, 2] }],
  [/^d pd?s_v5$/, { 64: [64, 208] }],
  [/^nv ads_a10_v5$/, { 6: [6, 55], 12: [12, 110] }],
  [/^e pd?s_v5$/, { 32: [32, 208] }],
  [/^e .*_v3$/, { 64: [64, 432] }],
  [/^e .*_v4$/, { 64: [64, 504], 80: [80, 504] }],
  [/^e .*_v[45]$/, { 96: [96, 672], 104: [104, 672], 112: [112, 672] }],
  [/^e [ap].*_v6$/, { 96: [96, 672] }],
];

/** GiB a core, and cores a GPU, by "FAMILY REST". The first row that matches counts. */
const RATIOS: readonly [RegExp, gibPerCore: number, coresPerGpu?: number][] = [
  [/^a _v2$/, 2],
  [/^a m_v2$/, 8],
  [/^b \w*ts_v2$/, 0.5],
  [/^(b|d|dc) [a-z]*l[a-z]*_v[2-9]$/, 2],
  [/^b (ms|\w*s_v2)$/, 4],
  [/^d [a-z]*_v[3-9]$|^dc [a-z]*_v[5-9]$/, 4],
  [/^[el] [a-z]*(_v\d)?$/, 8],
  [/^f al[a-z]*_v[6-9]$|^fs? s?(_v2)?$/, 2],
  [/^f am[a-z]*_v[6-9]$/, 8],
  [/^f a[a-z]*_v[6-9]$/, 4],
  [/^fx m[a-z]*(_v2)?$/, 19],
  [/^nc r?s_v3$|^nv s_v2$/, 112 / 6, 6],
  [/^nc as_t4_v3$/, 110 / 16, 16],
  [/^nc ads_a100_v4$/, 220 / 24, 24],
  [/^ncc? adi?s_h100_v5$/, 8, 40],
  [/^nd asr_v4$/, 900 / 96, 12],
  [/^nd (amsr_a100_v4|isr_h[12]00_v5)$/, 1800 / 96, 12],
  [/^nv s_v3$/, 112 / 12, 12],
  [/^nv as_v4$/, 3.5, 32],
  [/^nv ads_a10_v5$/, 440 / 36, 36],
];

/** Undefined for the families that follow no rule, such as M, H and EC. */
export function sizeFromName(name: string): Size | undefined {
  const [, family, digits, constrained, rest = ""] = NAME.exec(name.toLowerCase()) ?? [];
  const [kind, number] = [`${family} ${rest}`, Number(digits)];
  const irregular = IRREGULAR.find(([pattern, sizes]) => pattern.test(kind) && sizes[number])?.[1][number];
  const [, gibPerCore = 0, coresPerGpu = Infinity] = RATIOS.find(([pattern]) => pattern.test(kind)) ?? [];
  const [cores, memoryGib] = irregular ?? [number, Math.round(number * gibPerCore)];
  if (!memoryGib) return undefined;
  // A share of a GPU shows on the node as one.
  const gpus = Math.ceil(cores / coresPerGpu);
  return { name, cpus: Number(constrained ?? cores), memoryGib, gpus, arch: /^[a-z]*p/.test(rest) ? "arm64" : "amd64" };
}
