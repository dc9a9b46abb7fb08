// The decisions, newest first. A run of like ones, such as forty removals, is folded under its first.
import { html, keyedList, moreButton, setText } from "./dom.js";
import { number, timeOfDay } from "./text.js";

const RUN_WITHIN_MS = 60_000;
const FOLDED = new Set(["drain", "removed", "mark-candidate", "release"]);
const TONES = new Map([
  ["grow", "coming"],
  ["create-group", "coming"],
  ["drain", "leaving"],
  ["removed", "leaving"],
  ["mark-candidate", "leaving"],
  ["warn", "held"],
  ["error", "stuck"],
  ["story", "story"],
]);

function runsOf(decisions) {
  const runs = [];
  const latestOfKind = new Map();
  for (const decision of decisions) {
    const run = latestOfKind.get(decision.kind);
    if (run && decision.atMs - run[0].atMs < RUN_WITHIN_MS) run.push(decision);
    else runs.push([decision]);
    if (FOLDED.has(decision.kind) && runs.at(-1)[0] === decision) latestOfKind.set(decision.kind, runs.at(-1));
  }
  return runs.reverse();
}

function runRow([first]) {
  const [summary, others] = [html("summary"), html("p", { class: "others" })];
  const fold = html("details", {}, summary, others);
  const element = html(
    "li",
    { class: TONES.get(first.kind) ?? "resting" },
    html("time", { class: "quiet" }, timeOfDay(first.atMs)),
    html("div", {}, html("p", {}, first.text), fold),
  );
  function update([, ...rest]) {
    fold.hidden = rest.length === 0;
    setText(summary, `and ${number(rest.length)} more like it`);
    setText(others, rest.map(({ text }) => text).join("\n"));
  }
  return { element, update };
}

export function decisionsIn(parent, redraw) {
  const [list, empty, more] = [
    html("ol", { class: "decisions" }),
    html("p", { class: "empty" }),
    moreButton(50, 100, redraw),
  ];
  parent.append(list, more.element, empty);
  const drawRows = keyedList(list, ([{ id, atMs }]) => `${id} ${atMs}`, runRow);

  return (decisions, matches) => {
    const runs = runsOf(matches ? decisions.filter(({ text }) => matches(text)) : decisions);
    drawRows(runs.slice(0, more.show(runs.length)));
    setText(empty, runs.length > 0 ? "" : matches ? "No decision matches." : "Nothing has needed doing yet.");
  };
}
