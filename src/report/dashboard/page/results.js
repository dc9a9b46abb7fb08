// What a search found: how much in each panel, and the nodes and pods by name, whether they run, wait or have gone.
import { hrefOf, link } from "./address.js";
import { fixedRow, html, keyedList, limitedList, setText } from "./dom.js";
import { counted, number } from "./text.js";

const keyOf = ({ kind, name }) => `${kind} ${name}`;

function nameRow({ kind, name }) {
  const note = html("span", { class: "quiet" });
  const element = html("a", { class: "found", href: hrefOf({ [kind]: name }) }, html("span", {}, name), note);
  return { element, update: ({ gone }) => setText(note, gone ? `${kind}, gone` : kind) };
}

function countRow({ panel }) {
  const element = html("a", { href: `#${panel}` });
  return { element, update: ({ count, noun }) => setText(element, counted(count, noun)) };
}

export function resultsIn(parent) {
  const [counts, list, remark] = [html("span"), html("span"), html("span", { class: "quiet", role: "status" })];
  const drawCounts = keyedList(counts, ({ panel }) => panel, countRow);
  const names = limitedList(list, keyOf, nameRow, [4, 100]);
  const offers = html("span");
  const drawGuesses = keyedList(offers, keyOf, ({ kind, name }) =>
    fixedRow(link({ [kind]: name }, `Look for an earlier ${kind} of this name`)),
  );
  parent.append(list, names.more, counts, remark, offers);

  return ({ found, guesses, unlisted, panels, isComplete }) => {
    const some = panels.filter(({ count }) => count > 0);
    names.draw(found);
    drawCounts(some);
    drawGuesses(guesses);
    const isEmpty = found.length + some.length === 0;
    const none = isComplete
      ? "Nothing matches. Try a name, a cause, a state such as pending, or a time."
      : "Searching…";
    setText(remark, isEmpty ? none : unlisted > 0 ? `${number(found.length + unlisted)} names in all` : "");
  };
}
