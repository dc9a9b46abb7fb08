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

/** Cores and GiB of the sizes whose number is a rank. */
const RANKED: readonly [RegExp, Readonly<Record<number, readonly [number, number]>>][] = [
  [/^ds? (_v2)?$/, { 1: [1, 3.5], 2: [2, 7], 3: [4, 14], 4: [8, 28], 5: [16, 56] }],
  [/^ds? (_v2)?$/, { 11: [2, 14], 12: [4, 28], 13: [8, 56], 14: [16, 112], 15: [20, 140] }],
  [/^gs? $/, { 1: [2, 28], 2: [4, 56], 3: [8, 112], 4: [16, 224], 5: [32, 448] }],
];

/** GiB by cores, for the sizes whose memory follows no rule. The first row that matches and has the size counts. */
const MEMORY_GIB: readonly [RegExp, Readonly<Record<number, number>>][] = [
  [/^b s$/, { 1: 1, 2: 4 }],
  [/^b ms$/, { 1: 2 }],
  [/^b ls$/, { 1: 0.5 }],
  [/^d pd?s_v5$/, { 64: 208 }],
  [/^e pd?s_v5$/, { 32: 208 }],
  [/^e .*_v3$/, { 64: 432 }],
  [/^e .*_v4$/, { 64: 504, 80: 504 }],
  [/^ec? .*_v[45]$|^ec? [ap].*_v6$/, { 96: 672, 104: 672, 112: 672 }],
  [/^e id?s_v6$/, { 192: 1832 }],
  [/^fx .*_v2$/, { 96: 1832 }],
  [/^ec a.*_v5$/, { 32: 192 }],
  [/^ec .*_v5$/, { 128: 768 }],
  [/^hb rs_v[2-5]$/, { 120: 456, 176: 768, 368: 448 }],
  [/^m (i?d?ms?)(_v2)?$/, { 8: 218, 16: 437, 32: 875, 64: 1792, 128: 3892, 192: 4096, 208: 5700, 416: 11400 }],
  [/^m (i?d?s)?(_v2)?$/, { 64: 1024, 128: 2048, 192: 2048, 208: 2850, 416: 5700 }],
  [/^m bd?s_v3$/, { 176: 1536, 416: 3800 }],
  [/^m bds_1_v3$/, { 64: 1397 }],
  [/^nd isr_h100_v5$/, { 96: 1900 }],
  [/^ng adms_v620_v1$/, { 32: 176 }],
  [/^nv ads_a10_v5$/, { 6: 55, 12: 110 }],
  [/^nv ads_v710_v5$/, { 12: 64, 24: 128 }],
];

/** An M size may give its memory in TiB, as M176ds_4_v3 does. These are the exact GiB. */
const STATED_MEMORY_GIB: Readonly<Record<string, number>> = {
  1: 974,
  2: 1946,
  3: 2794,
  4: 3892,
  6: 5696,
  8: 7600,
  9: 8568,
  10: 9496,
  12: 11400,
  16: 15200,
};

/** GiB a core, and cores a GPU, by "FAMILY REST". The first row that matches counts. */
const RATIOS: readonly [RegExp, gibPerCore: number, coresPerGpu?: number][] = [
  [/^a _v2$/, 2],
  [/^a m_v2$/, 8],
  [/^b \w*ts_v2$/, 0.5],
  [/^(b|d|dc) [a-z]*l[a-z]*_v[2-9]$/, 2],
  [/^b (ms|\w*s_v2)$/, 4],
  [/^d [a-z]*_v[3-9]$|^dc [a-z]*(_cc)?_v[25-9]$/, 4],
  [/^(ec?|l) [a-z]*(_cc)?(_v\d)?$|^dc d?s_v3$|^h[cx] rs$|^m (ls|bd?s_v3)$/, 8],
  [/^m ts$/, 6],
  [/^m d?s_v3$/, 20],
  [/^f al[a-z]*_v[6-9]$|^fs? s?(_v2)?$/, 2],
  [/^f am[a-z]*_v[6-9]$/, 8],
  [/^f a[a-z]*_v[6-9]$/, 4],
  [/^fx m[a-z]*(_v2)?$/, 21],
  [/^nc r?s_v3$|^nv s_v2$/, 112 / 6, 6],
  [/^nc as_t4_v3$/, 110 / 16, 16],
  [/^nc ads_a100_v4$/, 220 / 24, 24],
  [/^ncc? adi?s_h100_v5$/, 8, 40],
  [/^nd asr_v4$/, 900 / 96, 12],
  [/^nd (amsr_a100_v4|isr_h[12]00_v5)$/, 1800 / 96, 12],
  [/^nv s_v3$/, 112 / 12, 12],
  [/^nv as_v4$/, 3.5, 32],
  [/^nv ads_a10_v5$/, 440 / 36, 36],
  [/^nv adms_a10_v5$/, 880 / 36, 36],
  [/^nv ads_v710_v5$/, 4, 28],
  [/^nv adms_v710_v5$/, 160 / 28, 28],
  [/^nc ads_a10_v4$/, 12.5, 16],
  [/^nd rs_v2$/, 672 / 40, 5],
  [/^nd isr?_mi300x_v5$/, 1850 / 96, 12],
  [/^ng adm?s_v620_v1$/, 2, 32],
  [/^np s$/, 16.8, 10],
];

/** Undefined for a family that is not known here. */
export function sizeFromName(name: string): Size | undefined {
  const [, family, digits, constrained, rest = ""] = NAME.exec(name.toLowerCase()) ?? [];
  const [kind, number] = [`${family} ${rest}`, Number(digits)];
  const ranked = RANKED.find(([pattern, sizes]) => pattern.test(kind) && sizes[number])?.[1][number];
  const [, gibPerCore = 0, coresPerGpu = Infinity] = RATIOS.find(([pattern]) => pattern.test(kind)) ?? [];
  const listedGib = MEMORY_GIB.find(([pattern, sizes]) => pattern.test(kind) && sizes[number])?.[1][number];
  const statedGib = STATED_MEMORY_GIB[/^m [a-z]+_(\d+)_v\d$/.exec(kind)?.[1] ?? ""];
  const [cores, memoryGib] = ranked ?? [number, listedGib ?? statedGib ?? Math.round(number * gibPerCore)];
  if (!memoryGib) return undefined;
  // A share of a GPU shows on the node as one.
  const gpus = Math.ceil(cores / coresPerGpu);
  return { name, cpus: Number(constrained ?? cores), memoryGib, gpus, arch: /^[a-z]*p/.test(rest) ? "arm64" : "amd64" };
}
