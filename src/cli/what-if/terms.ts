/** From the command line to a scenario. */
import { planFor, type Situation, withNotes } from "../../inspect/situation.ts";
import type { Cluster } from "../../model/cluster.ts";
import { MINUTE_MS } from "../../model/duration.ts";
import { InputError } from "../../model/errors.ts";
import type { CloudTraits, MachineType } from "../../model/group.ts";
import { ARCH_LABEL, labelOf } from "../../model/labels.ts";
import { MIB } from "../../model/quantity.ts";
import { gpuCountOf } from "../../model/resources.ts";
import { readUserFile } from "../../ports/files.ts";
import { type Catalogue, catalogueOf, sizeOf } from "../../replay/machine-sizes.ts";
import { type Model, newGroup } from "../../replay/new-groups.ts";
import { workloadKeyOf } from "../../replay/pods.ts";
import { budgetKeyOf, type Scenario, situationUnder, withPacking } from "../../replay/scenario.ts";
import type { PlannerFlags } from "../../report/status/setup.ts";
import { someOf } from "../../report/wording/phrases.ts";
import { nearest } from "../flags/nearest.ts";
import type { Flags } from "../flags/parse.ts";
import { withProvider } from "../inspection/load.ts";
import type { SourceFlags } from "../inspection/options.ts";
import { overlay, plannerFlagsOf } from "../planner-flags.ts";
import { settingsFrom } from "../settings.ts";
import { WHAT_IF_OPTIONS, type WhatIfFlags } from "./options.ts";

const LONGEST_LIST_BYTES = 32 * MIB;
const LONGEST_LISTING_MS = 2 * MINUTE_MS;

/** A scenario, with what it takes to amend it. */
export interface Terms {
  readonly scenario: Scenario;
  readonly flags: PlannerFlags;
  readonly models: readonly Model[];
  readonly catalogue: Catalogue;
  /** The workloads and budgets that there are. */
  readonly holders: () => Iterable<string>;
}

interface CatalogueSources {
  readonly cluster: Cluster;
  readonly cloud: CloudTraits;
  /** What a running Bellows has listed. */
  readonly machineTypes?: readonly MachineType[] | undefined;
}

/** From the file, else from the provider, else from what Bellows has published or recorded. */
export async function loadCatalogue(
  typed: SourceFlags & WhatIfFlags,
  models: readonly Model[],
  { cluster, cloud, machineTypes = [] }: CatalogueSources,
): Promise<Catalogue> {
  const path = typed["machine-types"];
  if (path) {
    const { parsePriceList } = await import("../../replay/price-list.ts");
    return catalogueOf(parsePriceList(await readUserFile("--machine-types", path, LONGEST_LIST_BYTES), path));
  }
  // A provider lists the types that suit a model's image, so one model of each kind is enough.
  const kindOf = ({ template }: Model): string =>
    `${labelOf(template.labels, ARCH_LABEL)} ${gpuCountOf(template.capacity) > 0}`;
  const ids = [...new Map(models.map((model) => [kindOf(model), model.group.id])).values()];
  const listed = typed.given.has("cloud-provider")
    ? await withProvider(typed, cluster, [], async (provider) => {
        const { factory } = provider;
        const signal = AbortSignal.timeout(LONGEST_LISTING_MS);
        if (factory) await provider.observe(signal);
        return factory ? (await Promise.all(ids.map((id) => factory.machineTypes(id, signal)))).flat() : [];
      })
    : [];
  return catalogueOf([...machineTypes, ...listed].map((type) => sizeOf(type, cloud.gpuLabel)));
}

function groupsUnder({ scenario, models, catalogue }: Terms, typed: WhatIfFlags): Scenario["groups"] {
  const groups = new Map(scenario.groups.map((group) => [group.id, group]));
  for (const wish of typed["add-group"]) {
    if (groups.has(wish.name)) throw new InputError(`--add-group: there is a group ${wish.name} already`);
    groups.set(wish.name, newGroup(wish, models, catalogue));
  }
  for (const id of typed["drop-group"]) {
    const group = groups.get(id);
    if (!group) throw new InputError(`--drop-group: there is no group ${id}; there are ${someOf([...groups.keys()])}`);
    groups.set(id, { ...group, min: 0, max: 0 });
  }
  return [...groups.values()];
}

/** Lays the flags of the planner and the what-if flags over the terms. */
export function amend(terms: Terms, typed: Flags & WhatIfFlags): Terms {
  const { settings, controlPlane, unblocked } = terms.scenario;
  for (const name of typed.unblock) {
    const known = new Set(terms.holders());
    if (!known.has(name))
      throw new InputError(`--unblock: there is no "${name}"; did you mean "${nearest(name, [...known])}"?`);
  }
  const flags = overlay(terms.flags, typed);
  const expander = flags.expander.filter((name) => name !== "grpc");
  const scenario = {
    settings: settingsFrom({ ...flags, expander }, settings.policy),
    controlPlane: typed["packing-scheduler"] ? withPacking(controlPlane) : controlPlane,
    groups: groupsUnder(terms, typed),
    unblocked: new Set([...unblocked, ...typed.unblock]),
  };
  return { ...terms, scenario, flags: plannerFlagsOf(flags) };
}

export async function termsOfSituation(typed: SourceFlags & WhatIfFlags, situation: Situation): Promise<Terms> {
  const { snapshot, settings, flags } = situation;
  const { cluster, groups } = snapshot;
  const models = planFor(situation).groups.flatMap(({ group, template, price }) =>
    template ? { group, template, price } : [],
  );
  const terms = {
    scenario: { settings, groups, controlPlane: cluster.controlPlane, unblocked: new Set<string>() },
    flags,
    models,
    catalogue: await loadCatalogue(typed, models, snapshot),
    holders: () => [
      ...Array.from(cluster.all("pods").values(), workloadKeyOf),
      ...Array.from(cluster.all("poddisruptionbudgets").keys(), budgetKeyOf),
    ],
  };
  return amend(terms, typed as Flags & WhatIfFlags);
}

/** The situation under the what-if flags, if any were typed. */
export async function withWhatIf(typed: SourceFlags & WhatIfFlags, situation: Situation): Promise<Situation> {
  const given = [...typed.given].filter((name) => name in WHAT_IF_OPTIONS);
  if (given.length === 0) return situation;
  const { scenario } = await termsOfSituation(typed, situation);
  return withNotes(situationUnder(situation, scenario), [
    `This is the cluster as --${given.join(", --")} would have it.`,
  ]);
}
