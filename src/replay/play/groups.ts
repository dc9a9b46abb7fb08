/** From the groups of a scenario to those of the simulator. */
import type { Group } from "../../model/group.ts";
import type { Random } from "../../model/random.ts";
import { zoneOf } from "../../planner/state/prediction/zones.ts";
import type { GroupSpec } from "../../simulator/group-spec.ts";
import { bootsOf, type Recording, type Stretch, usualBootMs } from "../recording.ts";

/** Bounds that the scenario leaves alone change over time as they did in the history. */
export function keepsBounds({ groups }: Recording, { id, min, max }: Group): boolean {
  const recorded = groups.find(({ reading }) => reading.id === id)?.reading;
  return recorded?.min === min && recorded.max === max;
}

export function groupSpecOf(recording: Recording, stretch: Stretch, group: Group, random: Random): GroupSpec {
  const { id, template, pricePerHour, options } = group;
  const recorded = recording.groups.find(({ reading }) => reading.id === id);
  const variants = recorded?.variants ?? (template ? [template] : []);
  const zones = variants.flatMap((variant) => zoneOf(variant) ?? []);
  const start = stretch.groups.get(id);
  const { min, max } = keepsBounds(recording, group) ? (start ?? { min: 0, max: 0 }) : group;
  const boots = bootsOf(recording.timings, id);
  return {
    name: id,
    prefix: `${id}+`,
    min,
    max,
    size: 0,
    nodes: start?.nodes ?? [],
    template,
    undeclared: !template,
    pricePerHour,
    options,
    spot: group.spot ?? false,
    autoprovisioned: group.autoprovisioned ?? false,
    ...(zones.length > 1 && { zones }),
    ...(group.instanceTypes && { instanceTypes: group.instanceTypes.map((name) => ({ name })) }),
    hidesChoices: !group.zones && !group.instanceTypes,
    launchMs: 0,
    // For the copies that auto-provisioning makes.
    bootMs: usualBootMs(recording.timings),
    shutdownMs: recording.timings.shutdownMs,
    each: (zone) => ({
      ...random.pick(boots),
      real: { template: variants.find((variant) => zoneOf(variant) === zone) ?? variants[0] },
    }),
  };
}
