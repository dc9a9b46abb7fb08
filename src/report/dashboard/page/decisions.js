// The decisions, newest first. A run of like ones, such as forty removals of empty nodes, is folded under its first.
import { fixedRow, html, keyedList, limitedList, setText } from "./dom.js";
import { eventRow, headingRow, underDates } from "./events.js";
import { linked, nameList, wordsIn } from "./names.js";
import { byExactness, isExact } from "./query.js";
import { number, timeOfDay } from "./text.js";

const RUN_WITHIN_MS = 60_000;
const FOLDED = new Set(["drain", "removed", "mark-candidate", "release", "move"]);

/** Equal for decisions that differ only in their nodes, their pods and their figures. */
function reasonOf({ kind, text, nodes = [] }) {
  const podless = text.replace(/\d+ pods \([^)]*\)|pod [\w.-]+\/\S*\w/g, "pods");
  const words = wordsIn(podless).filter((word) => !nodes.includes(word) && !/\d/.test(word));
  return `${kind} ${words.join(" ")}`;
}

function runsOf(decisions) {
  const runs = [];
  const latest = new Map();
  for (const decision of decisions) {
    const reason = FOLDED.has(decision.kind) ? reasonOf(decision) : undefined;
    const run = latest.get(reason);
    if (run && decision.atMs - run.atMs < RUN_WITHIN_MS) {
      run.others.push(decision);
      continue;
    }
    runs.push({ ...decision, key: keyOf(decision), others: [] });
    if (reason) latest.set(reason, runs.at(-1));
  }
  return runs.reverse();
}

const keyOf = ({ id, atMs, text }) => `${id} ${atMs} ${text}`;

function runRow(first) {
  const [summary, others, also] = [html("summary"), html("div", { class: "others" }), nameList("pod", [3, 100])];
  const [fold, among] = [
    html("details", {}, summary, others),
    html("p", { class: "quiet" }, "Among them: ", also.element),
  ];
  const drawOthers = keyedList(others, keyOf, (each) =>
    fixedRow(html("p", {}, `${timeOfDay(each.atMs)} `, ...linked(each))),
  );
  let rest = [];
  // A run may be of hundreds, which are drawn only when it is unfolded.
  const drawFold = () => drawOthers(fold.open ? rest : []);
  fold.addEventListener("toggle", drawFold);
  function update({ others: latest, foundPods = [] }) {
    rest = latest;
    fold.hidden = rest.length === 0;
    among.hidden = foundPods.length === 0;
    setText(summary, `and ${number(rest.length)} more like it`);
    also.draw(foundPods);
    drawFold();
  }
  return { element: eventRow(first, html("p", {}, ...linked(first)), among, fold), update };
}

function rowsOf(decisions, query) {
  if (!query) return underDates(runsOf(decisions));
  const namesIt = ({ text, foundPods = [] }) => [...wordsIn(text), ...foundPods].some((name) => isExact(query, name));
  const [exact, others] = byExactness(decisions, namesIt).map(runsOf);
  return [...underDates(exact), ...underDates(others, exact.length > 0 ? "Partial matches" : "")];
}

export function decisionsIn(parent) {
  const [list, empty] = [html("ol", { class: "events" }), html("p", { class: "empty" })];
  const { more, draw } = limitedList(
    list,
    ({ key }) => key,
    (row) => (row.heading ? headingRow(row) : runRow(row)),
    [50, 100],
  );
  parent.append(list, more, empty);

  return (decisions, query, none) => {
    draw(rowsOf(decisions, query));
    setText(empty, decisions.length > 0 ? "" : none);
  };
}
