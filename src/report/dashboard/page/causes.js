// Waiting pods or nodes, under their causes. The search covers all of them; only the first are drawn.
import { html, limitedList, setText, setWords } from "./dom.js";
import { nameList } from "./names.js";
import { byExactness, isExact, matches } from "./query.js";
import { counted, cureOf, dollars, TONE_NAMES } from "./text.js";

/** Two names of this length fill a line. */
const LONG_NAME = 20;

/** What kubectl and the scheduler call a pod without a node, and a node that does not work. */
const ALSO_CALLED = { pod: "pending waiting unschedulable", unready: "notready" };

export const isFound = (query, kind, name, { cause, next = "", tone }, group = "") =>
  matches(query, kind, name, cause, next, TONE_NAMES.get(tone), ALSO_CALLED[kind] ?? ALSO_CALLED[tone] ?? "", group);

/** A cause with several clauses has the nearest miss first. The others are folded, unless a search may have hit them. */
function wording() {
  const [lead, rest] = [html("span"), html("span", { class: "quiet" })];
  const [next, cure] = [html("p", { class: "next" }), html("p", { class: "cure" })];
  const fold = html("button", { type: "button", class: "more" });
  let [unfolded, latest] = [false, undefined];
  fold.addEventListener("click", () => {
    unfolded = !unfolded;
    update(...latest);
  });
  function update(cause, searching) {
    latest = [cause, searching];
    const [first] = cause.cause.split("; ", 1);
    const others = cause.cause.slice(first.length);
    fold.hidden = searching || others === "";
    setText(fold, unfolded ? "less" : "details");
    setText(lead, first);
    setText(rest, unfolded || searching ? others : "");
    setText(next, cause.next);
    setWords(cure, cureOf(cause));
  }
  return { elements: [html("p", {}, lead, rest, fold), next, cure], update };
}

function causeRow({ names: [first] }, kind) {
  const [pill, amount, words] = [html("span"), html("span", { class: "amount" }), wording()];
  const who = nameList(kind, [first.length > LONG_NAME ? 1 : 2, 200]);
  const element = html("li", {}, html("header", {}, pill, who.element, amount), ...words.elements);
  function update(cause, searching) {
    const { tone, matching } = cause;
    const price = cause.perHour > 0 && matching.length === cause.names.length && `${dollars(cause.perHour)}/h`;
    pill.className = `pill ${tone}`;
    setText(pill, TONE_NAMES.get(tone));
    setText(amount, [matching.length > 1 && counted(matching.length, kind), price].filter(Boolean).join(" · "));
    who.draw(matching);
    words.update(cause, searching);
  }
  return { element, update };
}

/** Busy nodes differ only in their figures, which their tiles show. */
function withBusyTogether(causes) {
  const busy = causes.filter(({ tone }) => tone === "busy");
  if (busy.length < 2) return causes;
  const together = {
    tone: "busy",
    cause: "their pods request more than the scale-down threshold",
    names: busy.flatMap(({ names }) => names),
    perHour: busy.reduce((total, { perHour }) => total + perHour, 0),
  };
  return [...causes.filter(({ tone }) => tone !== "busy"), together];
}

/** A row outlasts its first name, and the figures in its words, which may count down. */
function keyed(causes) {
  const counts = new Map();
  return causes.map((cause) => {
    const words = `${cause.tone} ${cause.cause.replace(/\d[\d.hms]*/g, "")}`;
    counts.set(words, (counts.get(words) ?? 0) + 1);
    return { ...cause, key: `${words} ${counts.get(words)}`, matching: cause.names };
  });
}

function found(causes, query, kind, groupOf) {
  const rows = causes.flatMap((cause) => {
    const names = cause.names.filter((name) => isFound(query, kind, name, cause, groupOf?.get(name)));
    const [exact, others] = byExactness(names, (name) => isExact(query, name));
    return names.length > 0 ? [{ ...cause, matching: [...exact, ...others], hasExact: exact.length > 0 }] : [];
  });
  return byExactness(rows, ({ hasExact }) => hasExact).flat();
}

/** The function that this returns draws the causes, and returns how many names match. */
export function causesIn(parent, { kind, none }) {
  const [list, empty] = [html("ul", { class: "causes" }), html("p", { class: "empty" })];
  const { more, draw } = limitedList(
    list,
    ({ key }) => key,
    (cause) => causeRow(cause, kind),
    [30, 100],
  );
  parent.append(list, more, empty);

  return (causes, query, groupOf) => {
    const rows = query ? found(keyed(causes), query, kind, groupOf) : keyed(withBusyTogether(causes));
    draw(rows, query !== undefined);
    setText(empty, rows.length > 0 ? "" : query ? `No ${kind === "pod" ? "waiting pod" : kind} matches.` : none);
    return rows.reduce((total, { matching }) => total + matching.length, 0);
  };
}
