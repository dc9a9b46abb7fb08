// Nodes as tiles by group. A group is one stop for the Tab key, and the arrow keys move within it.
import { html, keyedList, setText } from "./dom.js";
import { counted, number, TONE_NAMES, useText } from "./text.js";

/** The most nodes for which each size of tile is used. */
const SIZES = [
  [48, "large"],
  [200, "medium"],
  [1200, "small"],
  [Infinity, "tiny"],
];
const HINT = "A tile is a node, filled by its most requested resource. Point at one, or use the arrow keys.";

let tilesMade = 0;
const shownIn = new WeakMap();

function tile() {
  const element = html("div", { role: "option", id: `tile-${tilesMade++}` });
  let look;
  function update(node, { causeOf, matches }) {
    const cause = causeOf.get(node.name);
    const tone = cause?.tone ?? "coming";
    const fill = cause ? Math.min(100, Math.max(node.cpu, node.memory, node.gpu ?? 0)) : 0;
    const dimmed = matches && !(cause && matches(node.name, cause.cause, TONE_NAMES.get(tone)));
    shownIn.set(element, { node, cause });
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

function tileBox(select) {
  const box = html("div", { class: "tiles", role: "listbox", tabindex: "0" });
  const current = () => box.querySelector('[aria-selected="true"]');
  box.addEventListener("pointerover", ({ target }) => target !== box && select(target));
  box.addEventListener("focus", () => select(current() ?? box.firstChild));
  box.addEventListener("keydown", (event) => {
    const step = stepOf(event.key, box);
    if (step === undefined) return;
    event.preventDefault();
    const tiles = [...box.children];
    const next = tiles[Math.max(0, Math.min(tiles.length - 1, tiles.indexOf(current()) + step))];
    select(next);
    next?.scrollIntoView({ block: "nearest" });
  });
  return box;
}

function groupRow(select) {
  const [name, size, machine] = [html("h3"), html("span", { class: "size" }), html("span", { class: "quiet" })];
  const [trouble, box] = [html("p", { class: "trouble" }), tileBox(select)];
  const roll = html("span", { class: "size" });
  const element = html("div", { class: "group" }, html("header", {}, name, size, machine, roll), trouble, box);
  const drawTiles = keyedList(box, (node) => node.name ?? node.place, tile);
  function update(group, context) {
    const { id = "In no group", size: bounds, tiles, awaited } = group;
    const atMax = bounds && bounds.target >= bounds.max;
    setText(name, id);
    setText(
      size,
      bounds
        ? `${number(bounds.target)} of ${number(bounds.min)}–${number(bounds.max)}${atMax ? ", at its maximum" : ""}`
        : counted(tiles.length, "node"),
    );
    size.classList.toggle("full", Boolean(atMax));
    setText(machine, group.machine);
    setText(roll, group.roll);
    setText(trouble, group.trouble);
    box.ariaLabel = `Nodes of ${id}`;
    box.hidden = tiles.length + awaited === 0;
    drawTiles([...tiles, ...Array.from({ length: awaited }, (_, place) => ({ place }))], context);
  }
  return { element, update };
}

function detailIn(parent) {
  const [name, use, why] = [html("strong"), html("span", { class: "quiet" }), html("p")];
  parent.append(name, use, why);
  return ({ node, cause } = {}) => {
    setText(name, node?.name);
    setText(use, cause && `${useText(node)} · ${counted(node.pods, "pod")}`);
    setText(why, cause?.cause ?? (node ? "This node was asked for, and has not joined the cluster yet." : HINT));
    why.classList.toggle("quiet", !node);
  };
}

export function tilesIn({ groups: parent, detail, legend }) {
  const drawDetail = detailIn(detail);
  let selected;
  function select(element) {
    selected?.removeAttribute("aria-selected");
    selected?.parentElement?.removeAttribute("aria-activedescendant");
    selected = element?.isConnected ? element : undefined;
    selected?.setAttribute("aria-selected", "true");
    selected?.parentElement.setAttribute("aria-activedescendant", selected.id);
    drawDetail(selected && shownIn.get(selected));
  }
  for (const [tone, name] of TONE_NAMES)
    if (tone !== "stuck") legend.append(html("li", {}, html("i", { class: `tile ${tone}` }), name));
  const drawGroups = keyedList(
    parent,
    ({ id }) => id,
    () => groupRow(select),
  );

  return ({ groups, nodeCauses, latest }, matches) => {
    const causeOf = new Map(nodeCauses.flatMap((cause) => cause.names.map((name) => [name, cause])));
    parent.dataset.size = SIZES.find(([most]) => latest.nodes <= most)[1];
    drawGroups(groups, { causeOf, matches });
    select(selected);
  };
}
