// Names of nodes and pods, as links to their stories.
import { link } from "./address.js";
import { fixedRow, html, limitedList } from "./dom.js";

/** Whatever may be a name, without the full stop that may follow it. */
const NAME = /([\w./-]*\w)/;

export const wordsIn = (text) => text.split(NAME).filter((_, i) => i % 2 === 1);

/** A text in which these names are links. */
export function linked({ text, nodes = [], pods = [] }) {
  const kindOf = (part) => (nodes.includes(part) ? "node" : pods.includes(part) && "pod");
  return text.split(NAME).map((part) => (kindOf(part) ? link({ [kindOf(part)]: part }, part) : part));
}

/** Names in a row, of which the first are shown. */
export function nameList(kind, limits) {
  const names = html("span", { class: "names" });
  const { more, draw } = limitedList(names, String, (name) => fixedRow(link({ [kind]: name }, name)), limits);
  return { element: html("span", { class: "who" }, names, more), draw };
}
