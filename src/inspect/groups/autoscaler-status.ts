/** Groups from Cluster Autoscaler's status, which gives their names and sizes and leaves their nodes to be found. */
import type { Group } from "../../model/group.ts";
import { labelOf, ZONE_LABEL } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import { counted, someOf } from "../../report/wording/phrases.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { ASSUMED_MAX, groupOf, inferGroups, isWorker, poolNameOf } from "./inferred.ts";

interface Listed {
  readonly id: string;
  readonly min: number;
  readonly max: number;
  readonly target: number;
  readonly registered: number;
}

interface YamlGroup {
  readonly name?: unknown;
  readonly health?: Record<"minSize" | "maxSize" | "cloudProviderTarget", unknown> & {
    readonly nodeCounts?: { readonly registered?: { readonly total?: unknown } };
  };
}

/** How releases before 1.30 wrote a group. */
const TEXT_GROUP =
  /^ *Name: +(\S+)\n.* registered=(\d+) .*cloudProviderTarget=(\d+) \(minSize=(\d+), maxSize=(\d+)\)/gm;

function listed(id: unknown, ...counts: unknown[]): Listed {
  const [registered = 0, target = 0, min = 0, max = 0] = counts.map((count) => Number(count) || 0);
  return { id: String(id), registered, target, min, max };
}

async function parseStatus(text: string): Promise<Listed[]> {
  const old = Array.from(text.matchAll(TEXT_GROUP), ([, id, ...counts]) => listed(id, ...counts));
  if (old.length > 0) return old;
  const { parse } = await import("yaml");
  try {
    const { nodeGroups = [] } = parse(text, { logLevel: "error" }) as { nodeGroups?: YamlGroup[] };
    return nodeGroups.map(({ name, health }) =>
      listed(
        name,
        health?.nodeCounts?.registered?.total,
        health?.cloudProviderTarget,
        health?.minSize,
        health?.maxSize,
      ),
    );
  } catch {
    return [];
  }
}

/** Words between dashes, so that `web` is found in `eks-web-1a2b` and not in `webhooks`. */
const words = (text: string): string => `-${text.toLowerCase().replace(/[^a-z0-9]+/g, "-")}-`;

type Searchable = Listed & { readonly whole: string; readonly stem: string };

function groupFor(node: Node, groups: readonly Searchable[]): Searchable | undefined {
  const pool = poolNameOf(node);
  // GCE, Azure, OCI and Cluster API name a machine after its group.
  const marks = words([node.key, node.providerId, pool].join(" "));
  const named = groups.find(({ stem }) => marks.includes(stem));
  if (named || pool === undefined) return named;
  // EKS and kOps name the group after the pool.
  const [poolWords, zoneWords] = [words(pool), words(labelOf(node.labels, ZONE_LABEL) ?? "")];
  const ofPool = groups.filter(({ whole }) => whole.includes(poolWords));
  const candidates = ofPool.length > 1 ? ofPool.filter(({ whole }) => whole.includes(zoneWords)) : ofPool;
  return candidates.length === 1 ? candidates[0] : undefined;
}

/**
 * Where no name tells, a group takes the nodes that are as many as it has: all that are left if it is the last group,
 * else those of a pool or machine type. A number that two groups or two sets of nodes share decides nothing.
 */
function matchedByCount(lost: readonly Listed[], left: readonly Node[]): Map<Listed, Node[]> {
  const byName = new Map(left.map((node) => [node.key, node]));
  const pools = inferGroups(left).map(({ instances }) => instances.flatMap(({ id }) => byName.get(id) ?? []));
  const sets = lost.length === 1 && pools.length > 1 ? [[...left], ...pools] : pools;
  const matches = new Map<Listed, Node[]>();
  for (const group of lost) {
    const [set, another] = sets.filter(({ length }) => length === group.registered);
    const isAlone = lost.every((other) => other === group || other.registered !== group.registered);
    if (set && !another && isAlone) matches.set(group, set);
  }
  return matches;
}

function lostNote(lost: readonly Listed[]): string {
  const min = lost.reduce((sum, group) => sum + group.min, 0);
  const minimums = min > 0 ? ` The ${counted(min, "node")} that their minimums keep may show as a saving.` : "";
  return `The nodes of ${someOf(lost.map(({ id }) => id))} could not be told by name or number, so the remaining nodes are grouped by their labels, with 0 to ${ASSUMED_MAX} nodes a group.${minimums}`;
}

/** `groups` is undefined when the text lists none, or none whose nodes can be found. */
export async function groupsFromStatus(
  text: string,
  nodes: readonly Node[],
): Promise<{ groups: Group[] | undefined; notes: string[] }> {
  const all = (await parseStatus(text)).map((group): Searchable => {
    const stem = words(group.id.slice(group.id.lastIndexOf("/") + 1).replace(/-grp$/, ""));
    return { ...group, whole: words(group.id), stem };
  });
  if (all.length === 0)
    return { groups: undefined, notes: ["The status ConfigMap lists no groups that can be read, and is not used."] };
  const longestFirst = all.filter(({ registered }) => registered > 0).sort((a, b) => b.stem.length - a.stem.length);
  const members = new Map<Listed | undefined, Node[]>();
  for (const node of nodes) getOrCreate(members, groupFor(node, longestFirst), () => []).push(node);

  const notes: string[] = [];
  const unnamed = members.get(undefined)?.filter(isWorker) ?? [];
  const guessed = matchedByCount(
    longestFirst.filter((group) => !members.has(group)),
    // A pool's label that is in no group's name speaks against every group.
    unnamed.filter((node) => poolNameOf(node) === undefined),
  );
  for (const [group, own] of guessed) members.set(group, own);
  if (guessed.size > 0)
    notes.push(`The nodes of ${someOf([...guessed.keys()].map(({ id }) => id))} were told only by their number.`);
  const miscounted = all.filter((group) => (members.get(group)?.length ?? group.registered) !== group.registered);
  if (miscounted.length > 0)
    notes.push(`For ${someOf(miscounted.map(({ id }) => id))}, the status counts other nodes than were found by name.`);

  const lost: Listed[] = longestFirst.filter((group) => !members.has(group));
  const groups = all
    .filter((group) => !lost.includes(group))
    .map((group) => {
      const { id, min, max, target, registered } = group;
      const own = members.get(group) ?? [];
      return groupOf(id, own, { min, max, target: own.length + Math.max(0, target - registered) });
    });
  if (lost.length === 0) return { groups, notes };

  const taken = new Set([...guessed.values()].flat());
  const left = unnamed.filter((node) => !taken.has(node));
  const inferred = inferGroups(left).filter(({ id }) => !groups.some((group) => group.id === id));
  return { groups: groups.length > 0 ? [...groups, ...inferred] : undefined, notes: [...notes, lostNote(lost)] };
}
