/** The answers to what the page asks beyond the state: a story, a search, and earlier times. */

import { setTimeout as sleep } from "node:timers/promises";
import type { StoryEntry } from "../../history/story/story.ts";
import { InputError } from "../../model/errors.ts";
import type { Route, Routes } from "../http.ts";
import type { Board } from "./board.ts";
import { type Decision, decisionOf, holdsAll, latestMinuteOf, MOST_DECISIONS, podsNamedIn } from "./decisions.ts";
import { KEPT_MS } from "./history.ts";
import { momentText } from "./moment.ts";
import { type Present, podsNamed, SUBJECT_KINDS, type Subject } from "./present.ts";

const MOST_NAMES = 100;
const MOST_SEARCHED = 10_000;
const MOST_GROUP_ENTRIES = 50;
const PATIENCE_MS = 300;
const LATE = Symbol("late");

/** A reading of the directory may take long. The page then gets what is known, with `isPartial`, and asks again. */
const ifPrompt = <Value>(reading: Promise<Value> | undefined): Promise<Value | undefined | typeof LATE> =>
  Promise.race([reading, sleep(PATIENCE_MS, LATE, { ref: false })]);

function numberIn(query: URLSearchParams, key: string): number | undefined {
  const text = query.get(key);
  if (text === null) return undefined;
  if (!/^-?\d{1,15}(\.\d+)?$/.test(text))
    throw new InputError(`${key} must be a number of milliseconds, not "${text}"`);
  return Number(text);
}

const wordsIn = (query: URLSearchParams): string[] => query.getAll("word").map((word) => word.toLowerCase());

function history({ history, nowMs }: Board, query: URLSearchParams): unknown {
  const fromMs = numberIn(query, "from") ?? nowMs - (numberIn(query, "last") ?? Infinity);
  return { samples: history.between(fromMs, numberIn(query, "to") ?? Infinity) };
}

/** Those of this process, after those that only the archive still has. Oldest first. */
async function decisionsUntil(
  { archive, decisions: { latest } }: Board,
  untilMs: number,
  limit: number,
): Promise<{ decisions: Decision[]; isPartial: boolean }> {
  const own = latest.filter(({ atMs }) => atMs <= untilMs);
  const lines = own.length < limit ? await ifPrompt(archive?.decisions({ untilMs, limit })) : [];
  // The archive has most of this process's lines too, and may have read the clock a moment earlier.
  const [firstMs, ownTexts] = [own[0]?.atMs ?? Infinity, new Set(own.map(({ text }) => text))];
  const earlier = (lines === LATE ? [] : (lines ?? []))
    .filter(({ atMs, text }) => atMs <= firstMs && !(firstMs - atMs < PATIENCE_MS && ownTexts.has(text)))
    .map(({ atMs, topic, text, fields }) => decisionOf(0, atMs, topic, text, fields));
  return { decisions: [...earlier, ...own], isPartial: lines === LATE };
}

async function decisions(board: Board, query: URLSearchParams): Promise<unknown> {
  const [words, times] = [wordsIn(query), query.getAll("time")];
  const { nowMs, history } = board;
  const fromMs = Math.max(nowMs - KEPT_MS, history.oldestMs ?? nowMs);
  // The archive reads the hours before a time, so it is given the latest that the search can mean.
  const meantMs = times.length > 0 ? latestMinuteOf(times, fromMs, nowMs) : undefined;
  const untilMs = numberIn(query, "until") ?? meantMs ?? Infinity;
  const known = await decisionsUntil(board, untilMs, words.length + times.length > 0 ? MOST_SEARCHED : MOST_DECISIONS);
  return { ...known, decisions: board.decisions.search(known.decisions, { words, times }).slice(-MOST_DECISIONS) };
}

function names({ pass, archive }: Board, query: URLSearchParams): unknown {
  const [words, wanted] = [wordsIn(query), query.get("kind")];
  const groups = pass?.plan.groups.map(({ group }): Subject => ({ kind: "group", name: group.id })) ?? [];
  const [longest = ""] = words.toSorted((a, b) => b.length - a.length);
  // Of names that hold the same words, an exact one is the shortest.
  const lengthOf = ({ kind, name }: Subject): number => name.length - (kind === "pod" ? name.indexOf("/") + 1 : 0);
  const found = [...groups, ...(archive?.names(longest, Infinity) ?? [])]
    .filter(({ kind, name }) => kind === (wanted ?? kind) && holdsAll(name.toLowerCase(), words))
    .sort((a, b) => lengthOf(a) - lengthOf(b) || (a.name < b.name ? -1 : 1));
  const listed = found.slice(0, MOST_NAMES);
  const pods =
    pass &&
    podsNamed(
      pass,
      listed.filter(({ kind }) => kind === "pod").map(({ name }) => name),
    );
  const isGone = ({ kind, name }: Subject): boolean =>
    kind !== "group" && !(kind === "node" ? pass?.plan.nodes : pods)?.has(name);
  return { names: listed.map((each) => ({ ...each, gone: isGone(each) })), unlisted: found.length - listed.length };
}

const entryOf = ({ nodes = [], pods = [], ...entry }: StoryEntry): StoryEntry => ({
  ...entry,
  nodes,
  pods: [...new Set([...pods, ...podsNamedIn(entry.text)])],
});

const absent = (status: string): Present => ({ tone: "resting", status, facts: [], pods: [] });

async function groupStory(board: Board, name: string): Promise<unknown> {
  const { decisions, isPartial } = await decisionsUntil(board, Infinity, MOST_DECISIONS);
  const entries = decisions.filter(({ group }) => group === name).slice(-MOST_GROUP_ENTRIES);
  const remark = entries.length > 0 ? undefined : "None of the latest decisions is about it.";
  const present = board.presentOf({ kind: "group", name }) ?? absent("Unknown");
  return { kind: "group", name, ...present, summary: [], entries: entries.reverse(), remark, isPartial };
}

async function story(board: Board, query: URLSearchParams): Promise<unknown> {
  const kind = SUBJECT_KINDS.find((each) => query.has(each));
  if (!kind) throw new InputError("name a node, a pod or a group, as in ?node=NAME");
  const asked = query.get(kind) ?? "";
  if (kind === "group") return groupStory(board, asked);
  const reading = await ifPrompt(board.archive?.story({ kind, name: asked }));
  const isPartial = reading === LATE;
  const { name = asked, goneMs, summary = [], entries = [] } = (!isPartial && reading) || {};
  const present = board.presentOf({ kind, name });
  const status = goneMs === undefined ? (entries.length > 0 ? "Gone" : "Unknown") : `Gone since ${momentText(goneMs)}`;
  const order = entries.findLast((entry) => entry.kind === "ordered");
  const { facts, ...rest } = present ?? absent(status);
  const none = present
    ? "Nothing is recorded of it yet."
    : `There is no such ${kind}, in the cluster or in the record.`;
  return {
    kind,
    name,
    ...rest,
    facts: order && kind === "node" ? [...facts, { label: "Bought", text: momentText(order.atMs) }] : facts,
    summary,
    entries: entries.map(entryOf),
    remark: isPartial ? "Reading the history…" : entries.length > 0 ? undefined : none,
    isPartial,
  };
}

export function lookupRoutes(board: Board): Routes {
  const routes = Object.entries({ history, decisions, names, story }).map(([name, lookup]): [string, Route] => [
    `/${name}`,
    async (query) => ({ contentType: "application/json", body: JSON.stringify(await lookup(board, query)) }),
  ]);
  return new Map(routes);
}
