/** The changes that may save money. Each is a command line, so what is priced is exactly what is printed. */
import { formatDuration, SECOND_MS } from "../model/duration.ts";
import { DEFAULT_PROFILE, packs } from "../model/profile.ts";
import { formatAmount } from "../model/quantity.ts";
import type { DrainBlock } from "../model/reasons.ts";
import { CPU, MEMORY } from "../model/resources.ts";
import { zoneOf } from "../planner/state/prediction/zones.ts";
import { estimatePerHour } from "../planner/state/price.ts";
import type { Holder } from "../replay/holders.ts";
import { typeNameOf } from "../replay/machine-sizes.ts";
import { resized } from "../replay/new-groups.ts";
import type { Scenario } from "../replay/scenario.ts";
import { dollars, someOf } from "../report/wording/phrases.ts";
import type { Addition, Offer } from "./machine-types.ts";

export const TOPICS = ["timers", "types", "expander", "steering", "consolidation", "scheduler", "holders"] as const;
export type Topic = (typeof TOPICS)[number];

export interface Change {
  readonly topic: Topic;
  readonly title: string;
  /** What tries it in `bellows replay` or `bellows plan`. */
  readonly args: readonly string[];
  /** How to make it. Each is a sentence, or lines to copy. */
  readonly steps: readonly (string | { readonly lines: readonly string[] })[];
}

const TIMER_DIVISOR = 5;
const HIGHER_THRESHOLD = 0.75;
const MORE_DRAINS = 5;
/** What a zonal managed instance group, or a scale set, holds by default. */
const LARGEST_GROUP = 1000;

const byFlags = (topic: Topic, title: string, args: readonly string[]): Change => ({
  topic,
  title,
  args,
  steps: ["Give Bellows these flags:", { lines: args }],
});

/** Changes that pay only together. */
export const joined = (first: Change, others: readonly Change[]): Change => ({
  topic: first.topic,
  title: [first.title, ...others.map(({ title }) => title.replace(/^./, (letter) => letter.toLowerCase()))].join("; "),
  args: [first, ...others].flatMap(({ args }) => args),
  steps: [first, ...others].flatMap(({ steps }) => steps),
});

/** Keeping an idle node for less than a boot would save less time than the next pod loses. */
export function shorterTimers({ settings }: Scenario, bootMs: number): Change | undefined {
  const unitMs = bootMs > 30 * SECOND_MS ? 30 * SECOND_MS : SECOND_MS;
  const timers = [
    ["scale-down-unneeded-time", settings.groupDefaults.unneededMs],
    ["scale-down-delay-after-add", settings.scaleDown.delayAfterAddMs],
  ] as const;
  const args = timers.flatMap(([flag, nowMs]) => {
    const shorterMs = unitMs * Math.max(1, Math.round(Math.max(nowMs / TIMER_DIVISOR, bootMs) / unitMs));
    return shorterMs < nowMs ? `--${flag}=${formatDuration(shorterMs)}` : [];
  });
  return args.length > 0 ? byFlags("timers", "Remove unneeded nodes sooner", args) : undefined;
}

/** One long job can hold a large node that was bought with others in mind. */
export const closestFit = ({ settings }: Scenario): Change | undefined =>
  settings.scaleUp.expanders.length === 0
    ? byFlags("expander", "Buy the closest fit for the waiting pods", ["--expander=least-waste"])
    : undefined;

export function deletionCosts({ settings: { scaleDown } }: Scenario): Change | undefined {
  if (!scaleDown.steersPods || scaleDown.setsDeletionCost) return undefined;
  return {
    topic: "steering",
    title: "Have scale-in empty the surplus nodes",
    args: ["--set-pod-deletion-cost"],
    steps: [
      "Let Bellows patch pods, and leave --set-pod-deletion-cost on. In the chart's values:",
      { lines: ["rbac: { extras: [podDeletionCost] }"] },
    ],
  };
}

export const consolidation = ({ settings }: Scenario): Change | undefined =>
  settings.consolidation.enabled
    ? undefined
    : byFlags("consolidation", "Replace nodes with fewer or cheaper ones", ["--consolidate"]);

export const higherThreshold = ({ settings }: Scenario): Change | undefined =>
  settings.groupDefaults.utilizationThreshold < HIGHER_THRESHOLD
    ? byFlags("consolidation", "Drain fuller nodes too", [`--scale-down-utilization-threshold=${HIGHER_THRESHOLD}`])
    : undefined;

export const parallelDrains = ({ settings }: Scenario): Change | undefined =>
  settings.scaleDown.maxDrains < MORE_DRAINS
    ? byFlags("timers", "Drain several nodes at once", [`--max-drain-parallelism=${MORE_DRAINS}`])
    : undefined;

export function packingScheduler({ controlPlane: { profiles = [DEFAULT_PROFILE] } }: Scenario): Change | undefined {
  if (profiles.every(packs)) return undefined;
  const lines = [
    "apiVersion: kubescheduler.config.k8s.io/v1",
    "kind: KubeSchedulerConfiguration",
    "profiles:",
    ...profiles.flatMap(({ schedulerName }) => [
      `  - schedulerName: ${JSON.stringify(schedulerName)}`,
      "    pluginConfig:",
      "      - name: NodeResourcesFit",
      "        args: { scoringStrategy: { type: MostAllocated } }",
    ]),
  ];
  return {
    topic: "scheduler",
    title: "Have the scheduler fill nodes",
    args: ["--packing-scheduler"],
    steps: [
      "Merge this into kube-scheduler's --config, and give Bellows the same file as --scheduler-config-file:",
      { lines },
      "Where the control plane is managed and has no such setting, leave this out with --skip=scheduler.",
    ],
  };
}

/** The names of the groups that each addition makes, one for each of its models. */
export function groupNamesOf(additions: readonly Addition[], { groups }: Scenario): string[][] {
  const taken = new Set(groups.map(({ id }) => id));
  return additions.map(({ size, like }) =>
    like.models.map(({ template }) => {
      const zone = like.models.length > 1 ? `-${zoneOf(template)}` : "";
      const stem = `${size.name}${zone}`.toLowerCase().replace(/[^a-z0-9]+/g, "-");
      let name = stem;
      for (let i = 2; taken.has(name); i++) name = `${stem}-${i}`;
      taken.add(name);
      return name;
    }),
  );
}

export function addTypes(additions: readonly Addition[], scenario: Scenario): Change | undefined {
  if (additions.length === 0) return undefined;
  const names = groupNamesOf(additions, scenario);
  const [args, steps]: [string[], string[]] = [[], []];
  for (const [i, { size, like, kind }] of additions.entries()) {
    const copies = like.models.map(({ group, template }, j) => {
      // The new group may grow to hold as much as its model.
      const ratio = estimatePerHour(template.capacity) / estimatePerHour(resized(template, size).capacity);
      const [name, max] = [names[i]?.[j], Math.min(Math.ceil(group.max * ratio), Math.max(group.max, LARGEST_GROUP))];
      args.push(`--add-group=name=${name},like=${group.id},type=${size.name},max=${max}`);
      return `${name} as a copy of ${group.id}, with 0 to ${max} nodes`;
    });
    const gpus = size.gpus > 0 ? [`${size.gpus} ${size.gpuName ?? ""} GPU`.replace("  ", " ")] : [];
    const facts = [formatAmount(CPU, size.millicores), formatAmount(MEMORY, size.memoryBytes), ...gpus];
    steps.push(`On ${size.name} (${facts.join(", ")}, ${dollars(kind.price)} an hour), create ${copies.join("; ")}.`);
  }
  return { topic: "types", title: `Add groups of ${someOf(additions.map(({ size }) => size.name))}`, args, steps };
}

export function dropType(offer: Offer): Change {
  const ids = offer.models.map(({ group }) => group.id);
  return {
    topic: "types",
    title: `Stop buying ${typeNameOf(offer.models[0].template) ?? `from ${someOf(ids)}`}`,
    args: ids.map((id) => `--drop-group=${id}`),
    steps: [`Lower the maximum of ${ids.join(", ")} to the present size, and on to 0 as the nodes go.`],
  };
}

const CONSENT = 'give its pod template the annotation cluster-autoscaler.kubernetes.io/safe-to-evict: "true"';

/** The blocks that their owner can lift, with how. */
const CURES: Partial<Record<DrainBlock["why"], string>> = {
  budget: "Let the budget allow a disruption: lower its minAvailable, raise its maxUnavailable, or add a replica.",
  "opted-out": `If its pods can be restarted, ${CONSENT} in place of "false".`,
  "local-storage": `If its pods can lose their local volumes, ${CONSENT}.`,
  "custom-controller": `If its controller replaces evicted pods, ${CONSENT}.`,
  "system-pod": `If its pods can be restarted, ${CONSENT}.`,
  "do-not-disrupt": "If its pods can be restarted, remove karpenter.sh/do-not-disrupt from its pod template.",
};

/** Nothing would make a bare pod again, and a job would lose its work. */
export function unblocking({ name, why }: Holder): Change | undefined {
  const cure = /^(Pod|Job|CronJob) /.test(name) ? undefined : CURES[why];
  return cure
    ? { topic: "holders", title: `Let drains pass ${name}`, args: [`--unblock=${name}`], steps: [cure] }
    : undefined;
}
