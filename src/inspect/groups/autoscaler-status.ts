/** Groups from Cluster Autoscaler's status, which gives their names and sizes and leaves their nodes to be found. */
import type { Group } from "../../model/group.ts";
import { labelOf, ZONE_LABEL } from "../../model/labels.ts";
import type { Node } from "../../model/node.ts";
import { someOf } from "../../report/wording/phrases.ts";
import { getOrCreate } from "../../scheduling/memo.ts";
import { ASSUMED_MAX, groupOf, inferGroups, poolNameOf } from "./inferred.ts";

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

/** Undefined when the text lists no groups, or none whose nodes can be found. */
export async function groupsFromStatus(
  text: string,
  nodes: readonly Node[],
): Promise<{ groups: Group[]; notes: string[] } | undefined> {
  const all = (await parseStatus(text)).map((group): Searchable => {
    const stem = words(group.id.slice(group.id.lastIndexOf("/") + 1).replace(/-grp$/, ""));
    return { ...group, whole: words(group.id), stem };
  });
  const longestFirst = all.filter(({ registered }) => registered > 0).sort((a, b) => b.stem.length - a.stem.length);
  const members = new Map<Searchable | undefined, Node[]>();
  for (const node of nodes) getOrCreate(members, groupFor(node, longestFirst), () => []).push(node);

  const lost = longestFirst.filter((group) => !members.has(group));
  if (lost.length === all.length) return undefined;
  const groups = all
    .filter((group) => !lost.includes(group))
    .map((group) => {
      const { id, min, max, target, registered } = group;
      const own = members.get(group) ?? [];
      return groupOf(id, own, { min, max, target: own.length + Math.max(0, target - registered) });
    });
  if (lost.length === 0) return { groups, notes: [] };

  const inferred = inferGroups(members.get(undefined) ?? []).filter(({ id }) => !all.some((group) => group.id === id));
  const note = `The nodes of ${someOf(lost.map(({ id }) => id))} could not be told by name, so the remaining nodes are grouped by their labels, with 0 to ${ASSUMED_MAX} nodes a group.`;
  return { groups: [...groups, ...inferred], notes: [note] };
}
