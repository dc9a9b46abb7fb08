/** A profile's `pluginConfig`, with the defaults and the limits that kube-scheduler gives each plugin's arguments. */
import * as z from "zod";
import type { NodeSelectorTerm } from "../model/labels.ts";
import { DEFAULT_PROFILE, type Profile } from "../model/profile.ts";
import { list, plainWords, refuse, section } from "./fields.ts";

const MOST_ENTRIES = 200;

const name = z.string().min(1);
const names = list(name, MOST_ENTRIES);
const upTo = (most: number): z.ZodInt => z.int().min(0).max(most);
const typeMeta = { apiVersion: z.string().nullish(), kind: z.string().nullish() };

const resources = list(section({ name, weight: upTo(100).nullish() }), MOST_ENTRIES).transform((stated) =>
  stated.length > 0
    ? stated.map((resource) => ({ name: resource.name, weight: resource.weight || 1 }))
    : DEFAULT_PROFILE.strategy.resources,
);

const point = section({ utilization: upTo(100).default(0), score: upTo(10).default(0) });

const scoringStrategy = section({
  type: z.enum(["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]),
  resources,
  requestedToCapacityRatio: section({ shape: list(point, MOST_ENTRIES) }).nullish(),
}).transform(({ type, resources, requestedToCapacityRatio }, context) => {
  if (type !== "RequestedToCapacityRatio") return { type, resources };
  const shape = requestedToCapacityRatio?.shape ?? [];
  if (shape.length === 0) return refuse(context, "needs at least one point", "requestedToCapacityRatio", "shape");
  const falling = shape.findIndex(({ utilization }, i) => utilization <= (shape[i - 1]?.utilization ?? -1));
  if (falling < 0) return { type, resources, shape };
  return refuse(context, "must be above the one before", "requestedToCapacityRatio", "shape", falling, "utilization");
});

const fitArgs = section({
  ...typeMeta,
  ignoredResources: names,
  ignoredResourceGroups: list(name.regex(/^[^/]*$/, "must be only the part before the slash"), MOST_ENTRIES),
  scoringStrategy: scoringStrategy.nullish(),
}).transform(({ ignoredResources, ignoredResourceGroups, scoringStrategy }) => ({
  ignoredResources,
  ignoredResourceGroups,
  strategy: scoringStrategy ?? DEFAULT_PROFILE.strategy,
}));

const balanceArgs = section({ ...typeMeta, resources }).transform((args) => ({
  balancedResources: args.resources.map((resource) => resource.name),
}));

const requirement = section({
  key: name,
  operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]),
  values: list(z.string(), MOST_ENTRIES),
}).superRefine(({ operator, values }, context) => {
  if (operator === "Gt" || operator === "Lt") {
    if (!/^-?\d+$/.test(values.join())) refuse(context, `must be one whole number for ${operator}`, "values");
  } else if (operator.endsWith("In") !== values.length > 0) {
    refuse(context, `must ${values.length > 0 ? "" : "not "}be empty for ${operator}`, "values");
  }
});

const nodeTerm = section({
  matchExpressions: list(requirement, MOST_ENTRIES),
  matchFields: list(requirement, MOST_ENTRIES),
}).transform(
  ({ matchExpressions, matchFields }): NodeSelectorTerm => ({ labels: matchExpressions, fields: matchFields }),
);

const nodeAffinityArgs = section({
  ...typeMeta,
  addedAffinity: section({
    requiredDuringSchedulingIgnoredDuringExecution: section({
      nodeSelectorTerms: list(nodeTerm, MOST_ENTRIES),
    }).nullish(),
    preferredDuringSchedulingIgnoredDuringExecution: list(
      section({ weight: upTo(100), preference: nodeTerm }),
      MOST_ENTRIES,
    ),
  }).nullish(),
}).transform(({ addedAffinity }) => ({
  addedNodeAffinity: addedAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
  addedPreferredNodeAffinity: (addedAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(
    ({ weight, preference }) => ({ weight, term: preference }),
  ),
}));

const nodePolicy = z.enum(["Honor", "Ignore"]).nullish();

const constraint = section({
  maxSkew: z.int().min(1),
  topologyKey: name,
  whenUnsatisfiable: z.enum(["DoNotSchedule", "ScheduleAnyway"]),
  minDomains: z.int().min(1).nullish(),
  nodeAffinityPolicy: nodePolicy,
  nodeTaintsPolicy: nodePolicy,
  // kube-scheduler accepts these, and then replaces the selector that it made of them.
  matchLabelKeys: names,
  labelSelector: z.null("must be left out: the pod's controller and Services give the selector").optional(),
}).transform((stated) => ({
  topologyKey: stated.topologyKey,
  maxSkew: stated.maxSkew,
  minDomains: stated.minDomains ?? 1,
  required: stated.whenUnsatisfiable === "DoNotSchedule",
  honorsAffinity: stated.nodeAffinityPolicy !== "Ignore",
  honorsTaints: stated.nodeTaintsPolicy === "Honor",
}));

const spreadArgs = section({
  ...typeMeta,
  defaultingType: z.enum(["System", "List"]).nullish(),
  defaultConstraints: list(constraint, MOST_ENTRIES),
}).transform(({ defaultingType, defaultConstraints }, context) => {
  if (defaultingType === "List") return { defaultConstraints };
  return defaultConstraints.length === 0 ? {} : refuse(context, "needs defaultingType: List", "defaultConstraints");
});

const podAffinityArgs = section({
  ...typeMeta,
  hardPodAffinityWeight: upTo(100).nullish(),
  ignorePreferredTermsOfExistingPods: z.boolean().nullish(),
}).transform((args) => ({
  hardPodAffinityWeight: args.hardPodAffinityWeight ?? DEFAULT_PROFILE.hardPodAffinityWeight,
  ignorePreferredTermsOfExistingPods: args.ignorePreferredTermsOfExistingPods ?? false,
}));

/** The arguments of other plugins are not read. */
const ARGS = new Map<string, z.ZodType<Partial<Profile>>>([
  ["NodeResourcesFit", fitArgs],
  ["NodeResourcesBalancedAllocation", balanceArgs],
  ["NodeAffinity", nodeAffinityArgs],
  ["PodTopologySpread", spreadArgs],
  ["InterPodAffinity", podAffinityArgs],
]);

export const pluginConfig = list(section({ name, args: z.unknown().optional() }), MOST_ENTRIES).transform(
  (entries, context) => {
    const settings: Partial<Profile> = {};
    entries.forEach((entry, i) => {
      if (entries.findIndex((other) => other.name === entry.name) < i)
        refuse(context, "is already set above", i, "name");
      const result = ARGS.get(entry.name)?.safeParse(entry.args ?? {}, { error: plainWords });
      for (const issue of result?.error?.issues ?? []) context.addIssue({ ...issue, path: [i, "args", ...issue.path] });
      Object.assign(settings, result?.data);
    });
    return settings;
  },
);
