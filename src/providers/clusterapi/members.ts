/** A node group's Machines: which are outdated, and which would go if its replicas were lowered. */
import { digest } from "../../model/digest.ts";
import type { Group } from "../../model/group.ts";
import { type Machine, type Membership, membershipOf, ROLLOUT, spansSets } from "./machines.ts";
import type { NodeGroup, Scalable } from "./scalables.ts";

export interface Members extends Membership, Pick<Group, "revision" | "rollingItself"> {
  /** Machines of earlier MachineSets remain, and any decrease may fall on one of them. */
  readonly hasOldSets?: boolean;
}

const byAge = (a: Scalable, b: Scalable): number => (a.created + a.name < b.created + b.name ? -1 : 1);

function poolMembers({ managed, replicas }: NodeGroup, machines: readonly Machine[]): Members {
  const providerIds = managed.object.spec?.providerIDList ?? [];
  const membership = membershipOf(machines, replicas);
  if (machines.length > 0 || providerIds.length === 0) return membership;
  return {
    ...membership,
    instances: providerIds.map((id) => ({ id, providerId: id, state: "running" })),
    hold: "its infrastructure provider keeps no Machines, so the machine to remove cannot be named",
  };
}

/** A Machine refers to copies of the infrastructure and bootstrap templates, so only its version can be compared. */
function setMembers({ managed, replicas }: NodeGroup, machines: readonly Machine[]): Members {
  const { version, failureDomain, infrastructureRef, bootstrap } = managed.object.spec?.template?.spec ?? {};
  const compared = machines.map((machine) => {
    const differs = version && machine.kubernetesVersion && version !== machine.kubernetesVersion;
    return { ...machine, outdated: differs ? true : undefined };
  });
  const bootstrapName = bootstrap?.configRef?.name ?? bootstrap?.dataSecretName;
  const revision = digest(JSON.stringify([version, failureDomain, infrastructureRef?.name, bootstrapName]));
  return { ...membershipOf(compared, replicas), revision };
}

/** With `OnDelete`, a decrease empties the earlier MachineSets from the oldest on, whichever Machine is marked. */
function holdAllButOldestSet(membership: Membership, oldSets: readonly Scalable[], machines: readonly Machine[]) {
  const ownerOf = new Map(machines.map(({ id, owner }) => [id, owner]));
  const live = membership.instances.filter(({ state }) => state !== "deleting");
  const occupied = new Set(live.map(({ id }) => ownerOf.get(id)));
  const oldest = oldSets.toSorted(byAge).find(({ id }) => occupied.has(id));
  if (!oldest) return membership.instances;
  const removalHold = `Cluster API would delete a Machine of the earlier MachineSet ${oldest.name} instead`;
  return membership.instances.map((each) => (ownerOf.get(each.id) === oldest.id ? each : { ...each, removalHold }));
}

function deploymentMembers(group: NodeGroup, sets: readonly Scalable[], machines: readonly Machine[]): Members {
  const highest = Math.max(...sets.map(({ revision }) => revision));
  const [newest, rival] = sets.filter(({ revision }) => revision === highest);
  const present = rival ? undefined : newest;
  const compared = machines.map((machine) => ({ ...machine, outdated: present && machine.owner !== present.id }));
  const members = { ...membershipOf(compared, group.replicas), revision: present?.name };

  const inUse = sets.filter((set) => set.replicas > 0 || set.hasMachines);
  const oldSets = sets.filter((set) => set !== present);
  if (inUse.length <= 1 && inUse.every(({ revision }) => revision === highest) && !spansSets(machines)) return members;
  const { paused, strategy, rollout } = group.managed.object.spec ?? {};
  // A paused MachineDeployment spreads a decrease over all its sets.
  if ((rollout?.strategy ?? strategy)?.type !== "OnDelete" || paused || !present) {
    return { ...members, hasOldSets: true, hold: ROLLOUT, rollingItself: ROLLOUT };
  }
  return { ...members, hasOldSets: true, instances: holdAllButOldestSet(members, oldSets, machines) };
}

/** `sets` are the MachineSets that the group owns. */
export function membersOf(group: NodeGroup, sets: readonly Scalable[], machines: readonly Machine[]): Members {
  if (group.kind === "MachineDeployment") return deploymentMembers(group, sets, machines);
  return group.kind === "MachineSet" ? setMembers(group, machines) : poolMembers(group, machines);
}
