// Draws the page from the latest state, the address, and the answers that the address calls for.
import { address, clearSubject, go, pickTime, watchAddress } from "./address.js";
import { billIn } from "./bill.js";
import { causesIn } from "./causes.js";
import { figuresIn } from "./charts.js";
import { decisionsIn } from "./decisions.js";
import { byId, html, keepingFocus, keyedList, setText, whenChanged } from "./dom.js";
import { headline } from "./headline.js";
import { follow, lookup } from "./poll.js";
import { byExactness, isExact, parseQuery } from "./query.js";
import { resultsIn } from "./results.js";
import { storyIn } from "./story.js";
import { dateOf, moment, timeOfDay } from "./text.js";
import { tilesIn } from "./tiles.js";
import { periodOf, whenControls } from "./when.js";

const MINUTE_MS = 60_000;
const MOST_DECISIONS = 500;
const NO_ANSWER = "Bellows does not answer, so this cannot be looked up.";

const search = byId("search");
let [state, live] = [undefined, false];
/** Where the focus returns when the story is closed. */
let opener;
/** A search for an exact name opens its story, unless that was closed for this very search. */
let closedFor;

const [askHistory, askDecisions, askEarlier, askNames, askStory] = Array.from({ length: 5 }, () => lookup(draw));
const queryOf = whenChanged(parseQuery);
const [drawHeadline, drawWhen] = [headline(), whenControls()];
const drawFigures = figuresIn(byId("figures"));
const tiles = tilesIn({ groups: byId("groups"), detail: byId("node-detail"), legend: byId("legend") }, readStory);
const story = storyIn(byId("story"), closeStory);
const drawPods = causesIn(byId("pod-causes"), { kind: "pod", none: "No pod is waiting." });
const drawNodes = causesIn(byId("node-causes"), { kind: "node", none: "There are no nodes." });
const drawBill = billIn(byId("bill"));
const drawDecisions = whenChanged(decisionsIn(byId("decisions")));
const drawResults = resultsIn(byId("results"));

const drawButtons = keyedList(
  byId("buttons"),
  ({ name }) => name,
  ({ name }) => {
    const element = html("button", { type: "button" });
    // A press that gets no answer shows as the lost connection that it is.
    element.addEventListener("click", () => void fetch(`press/${name}`, { method: "POST" }).catch(() => {}));
    return { element, update: ({ label }) => setText(element, label) };
  },
);

/** `path?key=value`. A list gives its key once for each item. */
function urlOf(path, values) {
  const pairs = Object.entries(values).flatMap(([key, value]) => [value ?? []].flat().map((each) => [key, each]));
  return `${path}?${new URLSearchParams(pairs)}`;
}

/** Returns how much each panel shows. */
const drawCluster = whenChanged((cluster, query) => {
  const groupOf = query && new Map(cluster.groups.flatMap(({ id, tiles }) => tiles.map(({ name }) => [name, id])));
  drawBill(cluster.bill);
  return [
    { panel: "pods-panel", noun: "waiting pod", count: drawPods(cluster.podCauses, query) },
    { panel: "kept-panel", noun: "node", count: drawNodes(cluster.nodeCauses, query, groupOf) },
    { panel: "nodes-panel", noun: "group", count: tiles.draw(cluster, query) },
  ];
});

function showHistory(wanted) {
  const period = periodOf(state, wanted);
  const { fromMs, toMs, spanMs, isLatest, isInState } = period;
  const range = isLatest ? { last: Number.isFinite(spanMs) ? spanMs : undefined } : { from: fromMs, to: toMs };
  const answer = askHistory(isInState ? undefined : urlOf("history", range), isLatest && state);
  const { cluster, nowMs, oldestMs } = state;
  const recorded = answer.value?.samples ?? state.history;
  const samples = isLatest && cluster ? [...recorded, cluster.latest] : recorded;
  drawFigures({ samples, period, cluster, nowMs, oldestMs, pickedMs: wanted.atMs });
  drawWhen(state, wanted);
}

const joined = whenChanged((own, known = []) => [...known.filter(({ id }) => id === 0), ...own]);

/** The state has those of this process. Until they fill the list, those from before its start follow them. */
function latestDecisions() {
  const { decisions, cluster, nowMs } = state;
  const url = decisions.length < MOST_DECISIONS ? "decisions" : undefined;
  return joined(decisions, askEarlier(url, live && cluster && Math.floor(nowMs / MINUTE_MS)).value?.decisions);
}

function showDecisions(query, pickedMs) {
  // A time in the search outranks the picked one. That is read to the end of its minute, as its field has no seconds.
  const isUntil = pickedMs !== undefined && !query?.times.length;
  const until = isUntil ? (Math.floor(pickedMs / MINUTE_MS) + 1) * MINUTE_MS - 1 : undefined;
  const isAsked = Boolean(query) || isUntil;
  const url = isAsked ? urlOf("decisions", { until, word: query?.words, time: query?.times }) : undefined;
  const { value, error, isCurrent } = askDecisions(url, live && state.decisions.at(-1)?.id);
  const isUnknown = isAsked && !isCurrent && !live;
  const decisions = isUnknown || error ? [] : (value?.decisions ?? latestDecisions());
  const none = query
    ? "No decision matches."
    : `Nothing ${isUntil ? "is recorded up to then" : "has needed doing yet"}.`;
  drawDecisions(decisions, query, error ?? (isUnknown ? NO_ANSWER : none));
  setText(byId("decisions-until"), isUntil ? `up to ${moment(until, false)}` : "");
  scrollToNewest(url);
  return { panel: "decisions-panel", noun: "decision", count: isCurrent ? decisions.length : 0, isCurrent };
}

const scrollToNewest = whenChanged(() => byId("decisions").scrollTo(0, 0));

/** Returns the one node, pod or group that the search names exactly, if there is one. */
function showResults(query, panels) {
  const isByName = query?.words.length > 0;
  const url = isByName ? urlOf("names", { kind: query.kind, word: query.words }) : undefined;
  const { value, isCurrent } = askNames(url, live && `${state.cluster?.latest.nodes} ${state.oldestMs}`);
  const { names = [], unlisted = 0 } = (isCurrent || live ? value : undefined) ?? {};
  const [exact, others] = byExactness(names, ({ name }) => isExact(query, name));
  byId("results").hidden = !query;
  if (!query) return undefined;
  const isComplete = !live || (isCurrent && panels.at(-1).isCurrent);
  // What left before this process began may be in the history, which is read only on request.
  const isUnknown = isComplete && exact.length === 0 && query.words.length === 1 && /\w-\w/.test(query.words[0]);
  const kinds = ["node", "pod"].filter((kind) => live && isUnknown && kind === (query.kind ?? kind));
  const guesses = kinds.map((kind) => ({ kind, name: query.words[0] }));
  drawResults({ found: [...exact, ...others], guesses, unlisted, panels, isComplete });
  return exact.length === 1 ? exact[0] : undefined;
}

function showStory(subject) {
  const { value, error, isCurrent } = askStory(subject && urlOf("story", { [subject.kind]: subject.name }), state);
  story.draw(subject, isCurrent ? value : undefined, isCurrent ? error : live ? "Looking it up…" : NO_ANSWER);
  tiles.mark(subject?.kind === "node" ? subject.name : undefined);
}

function drawAll() {
  const wanted = address();
  const query = queryOf(wanted.search);
  if (search.value !== wanted.search) search.value = wanted.search;
  drawHeadline(state, live);
  drawButtons(state?.buttons ?? []);
  for (const control of document.querySelectorAll("#buttons *, #when > *")) control.disabled = !live;
  document.body.classList.toggle("stale", !live || !state.cluster);
  if (!state) return;

  setText(byId("subtitle"), state.subtitle);
  setText(byId("clock"), `${dateOf(state.nowMs)} · ${timeOfDay(state.nowMs)} UTC`);
  showHistory(wanted);
  // Only decisions have times, so a search for nothing else leaves the other panels as they are.
  const isOfTime = query && !query.kind && query.words.length === 0;
  const present = state.cluster ? drawCluster(state.cluster, isOfTime ? undefined : query) : [];
  const panels = [
    ...present.map((each) => (isOfTime ? { ...each, count: 0 } : each)),
    showDecisions(query, wanted.atMs),
  ];
  for (const { panel, count } of panels) byId(panel).classList.toggle("unmatched", Boolean(query) && count === 0);
  const named = showResults(query, panels);
  const subject = wanted.subject ?? (closedFor === wanted.search ? undefined : named);
  showStory(subject);
  const modes = { searching: query, picked: wanted.atMs !== undefined, telling: subject, selected: wanted.subject };
  for (const [mode, isOn] of Object.entries(modes)) document.body.classList.toggle(mode, Boolean(isOn));
}

function draw() {
  keepingFocus(drawAll);
}

function readStory(from) {
  if (!byId("story").contains(from)) opener = from;
  story.focus();
}

function closeStory() {
  const hadFocus = byId("story").contains(document.activeElement);
  const tilesOfSelected = document.querySelector(".tiles[aria-activedescendant]");
  closedFor = address().search;
  clearSubject();
  draw();
  if (hadFocus) [opener, tilesOfSelected, byId("node-causes")].find((each) => each?.isConnected).focus();
  opener = undefined;
}

/** Escape undoes the selection, then the picked time, then the search. */
function escape() {
  if (!byId("story").hidden) closeStory();
  else if (address().atMs !== undefined) pickTime(undefined);
  else go({ q: undefined });
}

search.addEventListener("input", () => {
  closedFor = undefined;
  // The first key is a step for the Back button, and the others amend it.
  go({ q: search.value }, { replace: address().search !== "" });
  scrollTo(0, 0);
});
search.addEventListener("keydown", ({ key }) => key === "Enter" && byId("results").querySelector("a")?.click());
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") escape();
  else if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) search.select();
  else return;
  event.preventDefault();
});

watchAddress(draw, (anchor, changes) => {
  if ("q" in changes) scrollTo(0, 0);
  else if (!("at" in changes)) readStory(anchor);
});
await follow((latest, answers) => {
  [state, live] = [latest, answers];
  draw();
});
