// Nodes as tiles by group. A group's tiles are one stop for the Tab key, and the arrow keys move among them.
import { go, link } from "./address.js";
import { isFound } from "./causes.js";
import { html, keyedList, setText } from "./dom.js";
import { matches } from "./query.js";
import { counted, NODE_TONES, number, TONE_NAMES, useText } from "./text.js";

/** The most nodes for which each size of tile is used. */
const SIZES = [
  [48, "large"],
  [200, "medium"],
  [1200, "small"],
  [Infinity, "tiny"],
];
const HINT = "A tile is a node, filled by its most requested resource. Select one for its story.";

let tilesMade = 0;
const shownIn = new WeakMap();

function tile() {
  const element = html("div", { role: "option", id: `tile-${tilesMade++}` });
  let look;
  function update(node, { causeOf, isLit, group }) {
    const cause = causeOf.get(node.name);
    const tone = cause?.tone ?? "coming";
    const fill = cause ? Math.min(100, Math.max(node.cpu, node.memory, node.gpu ?? 0)) : 0;
    const dimmed = !isLit(node);
    shownIn.set(element, { node, cause, group });
    // Most of thousands of tiles are as they were, and writing to one costs far more than this check.
    const next = `${tone} ${fill} ${dimmed}`;
    if (look === next) return;
    look = next;
    element.className = `tile ${tone}${dimmed ? " dimmed" : ""}`;
    element.style.setProperty("--fill", `${fill}%`);
    element.dataset.fill = cause ? fill : "";
    element.ariaLabel = cause ? `${node.name}, ${TONE_NAMES.get(tone)}, ${fill}% full` : "A node that is on its way";
  }
  return { element, update };
}

function stepOf(key, box) {
  const { children } = box;
  const secondRow = Array.prototype.findIndex.call(children, ({ offsetTop }) => offsetTop > children[0].offsetTop);
  const perRow = secondRow < 0 ? children.length : secondRow;
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -perRow, ArrowDown: perRow, Home: -Infinity, End: Infinity };
  return Object.hasOwn(steps, key) ? steps[key] : undefined;
}

/** A node that is on its way has no name yet, so its group stands in for it. */
function select(element, options) {
  const { node, group } = shownIn.get(element);
  go(node.name === undefined ? { group } : { node: node.name }, options);
  element.scrollIntoView({ block: "nearest" });
}

function tileBox({ point, read }) {
  const box = html("div", { class: "tiles", role: "listbox", tabindex: "0" });
  box.addEventListener("pointerover", ({ target }) => target !== box && point(target));
  box.addEventListener("pointerleave", () => point(undefined));
  box.addEventListener("click", ({ target }) => target !== box && select(target));
  box.addEventListener("keydown", (event) => {
    const isEnter = event.key === "Enter" || event.key === " ";
    const step = isEnter ? 0 : stepOf(event.key, box);
    if (step === undefined || event.altKey) return;
    event.preventDefault();
    const tiles = [...box.children].filter((each, i) => i === 0 || shownIn.get(each).cause);
    const current = tiles.findIndex(({ ariaSelected }) => ariaSelected === "true");
    const wanted = current < 0 && Number.isFinite(step) ? 0 : current + step;
    select(tiles[Math.max(0, Math.min(tiles.length - 1, wanted))], { replace: current >= 0 });
    if (isEnter) read(box);
  });
  return box;
}

function sizeText({ size, tiles }) {
  if (!size) return counted(tiles.length, "node");
  const bounds = `${number(size.target)} of ${number(size.min)}–${number(size.max)}`;
  return size.target >= size.max ? `${bounds}, at its maximum` : bounds;
}

function groupRow({ id }, handlers) {
  const name = html("h3", {}, id === undefined ? "In no group" : link({ group: id }, id));
  const [size, machine, roll] = ["size", "quiet", "roll"].map((each) => html("span", { class: each }));
  const [trouble, box] = [html("p", { class: "trouble" }), tileBox(handlers)];
  const element = html("div", { class: "group" }, html("header", {}, name, size, machine, roll), trouble, box);
  const drawTiles = keyedList(box, (node) => node.name ?? node.place, tile);
  box.ariaLabel = `Nodes of ${name.textContent}`;
  function update(group, causeOf, anyMatches) {
    const { tiles, awaited, isLit } = group;
    setText(size, sizeText(group));
    size.classList.toggle("full", group.size?.target >= group.size?.max);
    setText(machine, group.machine);
    setText(roll, group.roll);
    setText(trouble, group.trouble);
    element.hidden = anyMatches && !group.isMatch;
    box.hidden = tiles.length + awaited === 0;
    if (element.hidden) return;
    const places = Array.from({ length: awaited }, (_, place) => ({ place }));
    drawTiles([...tiles, ...places], { causeOf, isLit, group: id });
  }
  return { element, update };
}

/** A group matches the search by itself, or by one of its nodes. */
function searched(group, query, causeOf) {
  const { id = "", trouble, machine = "", roll = "", tiles } = group;
  const isWhole = !query || matches(query, "group", id, trouble ? `trouble ${trouble}` : "", machine, roll);
  const isLit = ({ name }) => isWhole || (name !== undefined && isFound(query, "node", name, causeOf.get(name), id));
  return { ...group, isLit, isMatch: isWhole || tiles.some(isLit) };
}

/** Tells of the tile under the pointer. */
function pointerNoteIn(parent) {
  const [name, use, why] = [html("strong"), html("span", { class: "quiet" }), html("p")];
  parent.append(name, use, why);
  return (element) => {
    const { node, cause } = shownIn.get(element) ?? {};
    setText(name, node?.name);
    setText(use, cause && `${useText(node)} · ${counted(node.pods, "pod")}`);
    setText(why, cause?.cause ?? (node ? "This node was asked for, and has not joined the cluster yet." : HINT));
    why.classList.toggle("quiet", !node);
  };
}

/** `read` is called when the user asks to go from a group's tiles to the story. */
export function tilesIn({ groups: parent, detail, legend }, read) {
  const point = pointerNoteIn(detail);
  const [list, empty] = [html("div"), html("p", { class: "empty" })];
  parent.append(empty, list);
  point(undefined);
  for (const [tone, name] of NODE_TONES) legend.append(html("li", {}, html("i", { class: `tile ${tone}` }), name));
  const drawGroups = keyedList(
    list,
    ({ id }) => id,
    (group) => groupRow(group, { point, read }),
  );
  let selected;

  return {
    /** Returns how many groups match. */
    draw({ groups, nodeCauses, latest }, query) {
      const causeOf = new Map(nodeCauses.flatMap((cause) => cause.names.map((name) => [name, cause])));
      const rows = groups.map((group) => searched(group, query, causeOf));
      const shown = rows.filter(({ isMatch }) => isMatch).length;
      parent.dataset.size = SIZES.find(([most]) => latest.nodes <= most)[1];
      drawGroups(rows, causeOf, shown > 0);
      setText(empty, shown > 0 ? "" : query ? "No group or node matches." : "There are no node groups.");
      return shown;
    },
    mark(name) {
      if (selected?.isConnected && shownIn.get(selected).node.name === name) return;
      selected?.removeAttribute("aria-selected");
      selected?.parentElement?.removeAttribute("aria-activedescendant");
      const tiles = name === undefined ? [] : [...list.querySelectorAll(".tile")];
      selected = tiles.find((each) => shownIn.get(each).node.name === name);
      selected?.setAttribute("aria-selected", "true");
      selected?.parentElement.setAttribute("aria-activedescendant", selected.id);
    },
  };
}
