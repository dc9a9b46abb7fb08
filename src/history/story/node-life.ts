/** The sentences about one life of a node. */
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { isLifecycleCause } from "../../model/lifecycle.ts";
import type { Move } from "../../report/moves.ts";
import { PURPOSES, priceText } from "../../report/wording/action.ts";
import { savingText } from "../../report/wording/move.ts";
import { REMOVAL_CAUSES } from "../../report/wording/node.ts";
import { counted, dollars, someOf, span } from "../../report/wording/phrases.ts";
import type { NodeSummary, Order, RecordOf } from "../records.ts";
import { EVICTORS, type StoryEntry } from "./story.ts";

/** No machine takes longer than this from its order to its Node. */
const LONGEST_BOOT_MS = 30 * MINUTE_MS;
/** Evictions that lie further apart than this are told apart. */
const LONGEST_PAUSE_MS = 10 * MINUTE_MS;

function orderEntry({ atMs, by, group, from, to, why, pods, podCount, price }: Order): StoryEntry {
  const waiting = podCount === 1 ? `pod ${pods[0]}` : `${podCount} pods (${someOf(pods, podCount)})`;
  const growth = `${group} from ${from} to ${to}`;
  const cost = price ? `, at ${priceText(price)} for each node` : "";
  const text =
    by === "bellows"
      ? `Bought by Bellows, which grew ${growth} ${podCount > 0 ? `for ${waiting}` : PURPOSES[why ?? "pods"]}${cost}.`
      : `Bought by something other than Bellows, which grew ${growth}${podCount > 0 ? ` while ${waiting} waited` : ""}${cost}.`;
  return { atMs, kind: "ordered", text, pods };
}

export function placedEntry(placed: readonly RecordOf<"placed">[]): StoryEntry[] {
  const pods = placed.map(({ pod }) => pod.path);
  const longestMs = placed.reduce((most, { waitedMs }) => Math.max(most, waitedMs), 0);
  const text = `Took ${counted(pods.length, "pod")} that had waited ${pods.length > 1 ? "up to " : ""}${span(longestMs)} for a new node: ${someOf(pods)}.`;
  return placed[0] ? [{ atMs: placed[0].atMs, kind: "placed", text, pods }] : [];
}

export function evictionEntries(
  evicted: readonly RecordOf<"evicted">[],
  moved: readonly RecordOf<"moved">[],
): StoryEntry[] {
  const waves: [RecordOf<"evicted">, ...RecordOf<"evicted">[]][] = [];
  for (const each of evicted) {
    const wave = waves.findLast(([{ by, atMs }]) => by === each.by && each.atMs - atMs <= LONGEST_PAUSE_MS);
    if (wave) wave.push(each);
    else waves.push([each]);
  }
  return waves.map((wave) => {
    const moves = wave.map(({ pod }) => moved.find((move) => move.pod.key === pod.key && move.pod.path === pod.path));
    const details = wave.map(({ pod }, index) => {
      const move = moves[index];
      if (!move) return `${pod.path}: no replacement was seen to get a node`;
      return `${pod.path} moved to ${move.to}${move.replacement.path === pod.path ? "" : `, as ${move.replacement.path}`}`;
    });
    const known = moves.filter((move) => move !== undefined);
    const [{ atMs, by }] = wave;
    return {
      atMs,
      kind: "evicted",
      text: `${counted(wave.length, "pod")} ${wave.length === 1 ? "was" : "were"} evicted ${EVICTORS[by]}.`,
      details,
      nodes: [...new Set(known.map(({ to }) => to))],
      pods: [...new Set([...wave.map(({ pod }) => pod.path), ...known.map(({ replacement }) => replacement.path)])],
    };
  });
}

/** What is known of one node under a name that others may have had before. */
export interface Life {
  facts: Partial<NodeSummary>;
  order?: Order | undefined;
  readyMs?: number | undefined;
  move?: Move | undefined;
  drain?: RecordOf<"drain-started"> | undefined;
  removed?: RecordOf<"removed">;
  goneMs?: number;
  /** Why Bellows would have kept it, just before something else began to remove it. */
  lastOpinion?: string;
}

/** For a node that joined just after a restart, which no process saw through from its order. */
export function likelyOrderOf(
  { facts: { group, createdMs = -Infinity } }: Life,
  orders: readonly Order[],
): Order | undefined {
  // A Node's time of creation is cut to the second.
  return orders.findLast(
    (order) => order.group === group && order.atMs <= createdMs + SECOND_MS && createdMs - order.atMs < LONGEST_BOOT_MS,
  );
}

export function beginningOf({ facts: { group, createdMs }, order, readyMs }: Life): StoryEntry[] {
  const entries = order ? [orderEntry(order)] : [];
  const joinedMs = createdMs === undefined ? undefined : Math.max(createdMs, order?.atMs ?? 0);
  const unknown = order || group === undefined ? "" : " Its purchase is not in the record.";
  const text = `It joined the cluster${group === undefined ? "" : `, in group ${group}`}.${unknown}`;
  if (joinedMs !== undefined) entries.push({ atMs: joinedMs, kind: "joined", text });
  const after = order && readyMs ? `, ${span(readyMs - order.atMs)} after its purchase` : "";
  if (readyMs !== undefined) entries.push({ atMs: readyMs, kind: "ready", text: `It was ready for pods${after}.` });
  return entries;
}

/** A node that had to go saves nothing by that, unless it is known what took its place. */
function savingOf({ move, drain, removed, facts }: Life): string {
  const cause = removed?.cause ?? drain?.cause;
  if (move) return ` The move ${savingText(move)}.`;
  const saves = cause && !isLifecycleCause(cause) && facts.pricePerHour !== undefined;
  return saves ? ` That saves ${dollars(facts.pricePerHour ?? 0)} an hour.` : "";
}

export function removalOf(life: Life): StoryEntry[] {
  if (!life.removed) return [];
  const atMs = Math.min(life.removed.atMs, life.goneMs ?? Infinity);
  return [{ atMs, kind: "removed", text: `Bellows had its machine deleted.${savingOf(life)}` }];
}

export function outcomeOf(life: Life): string | undefined {
  const { removed, drain, goneMs } = life;
  const cause = removed?.cause ?? (goneMs === undefined ? undefined : drain?.cause);
  if (cause) return `Bellows removed it, because ${REMOVAL_CAUSES[cause]}.${savingOf(life)}`;
  if (goneMs === undefined) return undefined;
  return drain ? "Something other than Bellows drained and removed it." : "No drain of it was recorded.";
}

export function costOf({ facts: { createdMs, pricePerHour }, order, goneMs }: Life, nowMs: number): string | undefined {
  if (createdMs === undefined || pricePerHour === undefined) return undefined;
  const ageMs = Math.max(0, (goneMs ?? nowMs) - (order?.atMs ?? createdMs));
  const verb = goneMs === undefined ? "has cost" : "cost";
  return `It ${verb} ${dollars((pricePerHour * ageMs) / HOUR_MS)} in ${span(ageMs)}, at ${dollars(pricePerHour)} an hour.`;
}
