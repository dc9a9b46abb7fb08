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

/**
 * Keeps the children of `parent` in step with a list. `create` returns `{ element, update }` for a new key.
 * Elements stay where they are if they can, since a moved one loses the focus.
 */
export function keyedList(parent, keyOf, create) {
  let rows = new Map();
  return (items, ...context) => {
    const before = rows;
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

/** A button that raises a limit. `show(total)` returns how many of that total to show. */
export function moreButton(first, step, redraw) {
  const element = html("button", { type: "button", class: "more", hidden: "" });
  let limit = first;
  element.addEventListener("click", () => {
    limit += step;
    redraw();
  });
  const show = (total) => {
    element.hidden = total <= limit;
    setText(element, `+${(total - limit).toLocaleString("en")} more`);
    return limit;
  };
  return { element, show };
}
