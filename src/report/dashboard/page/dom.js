// Everything reaches the page as text nodes and attributes. Nothing is ever parsed as markup.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Leaves equal text alone, so that a selection in it survives an update. */
export function setText(element, text = "") {
  if (element.textContent !== text) element.textContent = text;
}

/** As `setText`, but a flag or a name is not broken at its hyphens while it fits a line. */
export function setWords(element, text = "") {
  if (element.textContent === text) return;
  const parts = text.split(/(\S*-\S*)/);
  element.replaceChildren(...parts.map((part, i) => (i % 2 === 1 ? html("span", { class: "word" }, part) : part)));
}

/**
 * Keeps the children of `parent` in step with a list. `create` returns `{ element, update }` for a new key.
 * Elements stay where they are if they can, since a moved one loses the focus. Of items with one key, the last is shown.
 */
export function keyedList(parent, keyOf, create) {
  let rows = new Map();
  return (listed, ...context) => {
    const before = rows;
    const items = [...new Map(listed.map((item) => [keyOf(item), item])).values()];
    rows = new Map(items.map((item) => [keyOf(item), before.get(keyOf(item)) ?? create(item)]));
    for (const [key, { element }] of before) if (!rows.has(key)) element.remove();
    let next = parent.firstChild;
    for (const item of items) {
      const { element, update } = rows.get(keyOf(item));
      if (element === next) next = next.nextSibling;
      else parent.insertBefore(element, next);
      update(item, ...context);
    }
  };
}

/** Rows that never change once they are made. */
export const fixedRow = (element) => ({ element, update() {} });

/**
 * A button that raises a limit, and at the end lowers it again, so that it keeps the focus.
 * `show(total)` returns how many of that total to show.
 */
function moreButton(first, step, redraw) {
  const element = html("button", { type: "button", class: "more", hidden: "" });
  let [limit, unshown] = [first, 0];
  element.addEventListener("click", () => {
    limit = unshown > 0 ? limit + step : first;
    redraw();
  });
  const show = (total) => {
    unshown = total - limit;
    element.hidden = total <= first;
    setText(element, unshown > 0 ? `+${unshown.toLocaleString("en")} more` : "show fewer");
    return limit;
  };
  return { element, show };
}

/** A keyed list in `list` that shows its first items, and the button that shows more. */
export function limitedList(list, keyOf, create, [first, step]) {
  const drawRows = keyedList(list, keyOf, create);
  let latest;
  const more = moreButton(first, step, () => draw(...latest));
  function draw(items, ...context) {
    latest = [items, ...context];
    drawRows(items.slice(0, more.show(items.length)), ...context);
  }
  return { more: more.element, draw };
}

/** If `draw` moves the focused element, that is focused again. If it removes or hides it, its nearest container is. */
export function keepingFocus(draw) {
  const chain = [];
  for (let each = document.activeElement; each; each = each.parentElement?.closest("[tabindex]")) chain.push(each);
  draw();
  const isLost = document.activeElement === document.body || document.activeElement.hidden;
  if (isLost) chain.find((each) => each.isConnected && !each.hidden && !each.disabled)?.focus({ preventScroll: true });
}

/** Skips the calls whose arguments are those of the last one. */
export function whenChanged(work) {
  let [before, result] = [undefined, undefined];
  return (...values) => {
    if (!before || values.some((value, i) => value !== before[i])) result = work(...values);
    before = values;
    return result;
  };
}
