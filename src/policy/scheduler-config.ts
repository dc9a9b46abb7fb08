/** Reads a KubeSchedulerConfiguration into profiles. Like kube-scheduler, it refuses a key that it does not know. */
import * as z from "zod";
import {
  DEFAULT_PROFILE,
  DEFAULT_WEIGHTS,
  OPTIONAL_FILTERS,
  type Profile,
  type ScorePlugin,
} from "../model/profile.ts";
import { list, refuse, section } from "./fields.ts";
import { parseYaml } from "./parse.ts";
import { pluginConfig } from "./scheduler-plugin-args.ts";

const MOST_ENTRIES = 200;

const REQUIRED_FILTERS = ["NodeName", "NodeResourcesFit", "VolumeBinding", "DynamicResources"];

/** kube-scheduler's own plugins, those of earlier releases included. */
const BUILT_IN_PLUGINS = new Set<string>([
  ...OPTIONAL_FILTERS,
  ...REQUIRED_FILTERS,
  ...Object.keys(DEFAULT_WEIGHTS),
  ..."ImageLocality SchedulingGates PrioritySort DefaultPreemption DefaultBinder".split(" "),
  ..."EBSLimits GCEPDLimits AzureDiskLimits CinderLimits".split(" "),
]);

const plugins = list(section({ name: z.string().min(1), weight: z.int().min(0).nullish() }), MOST_ENTRIES);
const pluginSet = section({ enabled: plugins, disabled: plugins }).nullish();
type PluginSet = z.output<typeof pluginSet>;

const EXTENSION_POINTS = [
  ..."multiPoint preEnqueue queueSort preFilter filter postFilter preScore score".split(" "),
  ..."reserve permit preBind bind postBind placementGenerate placementScore podGroupPostFilter".split(" "),
];

/** The plugin's weight once a set has had its say: 0 if it is off. Naming a plugin without a weight gives it 1. */
function weightAfter(set: PluginSet, plugin: string, before: number): number {
  const enabled = set?.enabled.find(({ name }) => name === plugin);
  if (enabled) return enabled.weight || 1;
  return set?.disabled.some(({ name }) => name === plugin || name === "*") ? 0 : before;
}

function pluginSettings(sets: Readonly<Record<string, PluginSet>>): Partial<Profile> {
  const weightAt = (point: "filter" | "score", plugin: string, standard: number): number =>
    weightAfter(sets[point], plugin, weightAfter(sets.multiPoint, plugin, standard));
  const isOff = (filter: string): boolean => weightAt("filter", filter, 1) === 0;
  const weights = Object.entries(DEFAULT_WEIGHTS).map(([name, weight]) => [name, weightAt("score", name, weight)]);
  const enabled = new Set(Object.values(sets).flatMap((set) => set?.enabled.map(({ name }) => name) ?? []));
  return {
    weights: Object.fromEntries(weights) as Record<ScorePlugin, number>,
    disabledFilters: Object.fromEntries(OPTIONAL_FILTERS.filter(isOff).map((name) => [name, true])),
    unmodelled: [
      ...[...enabled].filter((name) => !BUILT_IN_PLUGINS.has(name)).map((name) => `the plugin ${name}`),
      ...REQUIRED_FILTERS.filter(isOff).map((name) => `no ${name} filter`),
    ],
  };
}

const percentage = z.int().min(0).max(100).nullish();
const unread = z.unknown().optional();

const profile = section({
  schedulerName: z.string().min(1).nullish(),
  percentageOfNodesToScore: percentage,
  plugins: section(Object.fromEntries(EXTENSION_POINTS.map((point) => [point, pluginSet]))).nullish(),
  pluginConfig,
});

/** Its address and its TLS keys are not kept. */
const extender = z.looseObject({
  managedResources: list(section({ name: z.string(), ignoredByScheduler: z.boolean().nullish() }), MOST_ENTRIES),
});

const configuration = section({
  apiVersion: z.enum(["kubescheduler.config.k8s.io/v1", "kubescheduler.config.k8s.io/v1beta3"]),
  kind: z.literal("KubeSchedulerConfiguration"),
  profiles: list(profile, MOST_ENTRIES),
  extenders: list(extender, MOST_ENTRIES),
  percentageOfNodesToScore: percentage,
  parallelism: unread,
  leaderElection: unread,
  clientConnection: unread,
  enableProfiling: unread,
  enableContentionProfiling: unread,
  healthzBindAddress: unread,
  metricsBindAddress: unread,
  podInitialBackoffSeconds: unread,
  podMaxBackoffSeconds: unread,
  delayCacheUntilActive: unread,
}).transform(({ profiles, extenders }, context): Profile[] => {
  const managed = extenders.flatMap(({ managedResources }) => managedResources);
  const leftToExtenders = managed.filter(({ ignoredByScheduler }) => ignoredByScheduler).map(({ name }) => name);
  return (profiles.length > 0 ? profiles : [profile.parse({})]).map((stated, i, all) => {
    const { schedulerName } = stated;
    const complain = (message: string): never => refuse(context, message, "profiles", i, "schedulerName");
    if (!schedulerName && all.length > 1) return complain("is missing; with several profiles, each needs one");
    if (all.findIndex((other) => other.schedulerName === schedulerName) < i) return complain("is already used above");
    const read = { ...DEFAULT_PROFILE, ...pluginSettings(stated.plugins ?? {}), ...stated.pluginConfig };
    return {
      ...read,
      schedulerName: schedulerName ?? DEFAULT_PROFILE.schedulerName,
      // kube-scheduler replaces the profile's list with this one.
      ignoredResources: leftToExtenders.length > 0 ? leftToExtenders : read.ignoredResources,
      unmodelled: [...read.unmodelled, ...(extenders.length > 0 ? ["an extender"] : [])],
    };
  });
});

/** Throws an InputError with one `path:line: cause` for each fault. */
export const parseSchedulerConfig = (text: string, path: string): Profile[] =>
  parseYaml(configuration, text, path, "the configuration");
