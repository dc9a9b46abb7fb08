// Waiting pods or nodes, under their causes. The search covers all of them; only the first are drawn.
import { html, keyedList, moreButton, setText } from "./dom.js";
import { counted, dollars, TONE_NAMES } from "./text.js";

/** Two names of this length fill a line. */
const LONG_NAME = 20;

/** A cause with several clauses has the nearest miss first. The others are folded, unless a search may have hit them. */
function wording() {
  const [lead, rest, cure] = [html("span"), html("span", { class: "quiet" }), html("p", { class: "cure" })];
  const unfold = html("button", { type: "button", class: "more" }, "details");
  const why = html("p", { tabindex: "-1" }, lead, rest, unfold);
  let [others, unfolded] = ["", false];
  unfold.addEventListener("click", () => {
    unfolded = unfold.hidden = true;
    setText(rest, others);
    why.focus();
  });
  function update(cause, searching) {
    const [first] = cause.cause.split("; ", 1);
    others = cause.cause.slice(first.length);
    unfold.hidden = unfolded || searching || others === "";
    setText(lead, first);
    setText(rest, unfold.hidden ? others : "");
    // A busy node is no problem, so its cure would only be noise.
    setText(cure, cause.tone === "busy" ? "" : cause.cure);
  }
  return { elements: [why, cure], update };
}

function causeRow({ key }, noun, redraw) {
  const [pill, amount, names] = [html("span"), html("span", { class: "amount" }), html("span", { class: "names" })];
  const [more, words] = [moreButton(key.length > LONG_NAME ? 1 : 2, 200, redraw), wording()];
  const who = html("span", { class: "who" }, names, more.element);
  const element = html("li", {}, html("header", {}, pill, who, amount), ...words.elements);
  function update(cause, searching) {
    const { tone, matching } = cause;
    const price = cause.perHour > 0 && matching.length === cause.names.length && `${dollars(cause.perHour)}/h`;
    pill.className = `pill ${tone}`;
    setText(pill, TONE_NAMES.get(tone));
    setText(amount, [matching.length > 1 && counted(matching.length, noun), price].filter(Boolean).join(" · "));
    setText(names, matching.slice(0, more.show(matching.length)).join(", "));
    words.update(cause, searching);
  }
  return { element, update };
}

export function causesIn(parent, { noun, none, redraw }) {
  const [list, empty, more] = [
    html("ul", { class: "causes" }),
    html("p", { class: "empty" }),
    moreButton(30, 100, redraw),
  ];
  parent.append(list, more.element, empty);
  const drawRows = keyedList(
    list,
    ({ key }) => key,
    (cause) => causeRow(cause, noun, redraw),
  );

  return (causes, matches) => {
    const found = causes
      .map((cause) => {
        const { names, tone } = cause;
        const matching = matches ? names.filter((name) => matches(name, cause.cause, TONE_NAMES.get(tone))) : names;
        // The words of a cause change with each second that it counts down, so they are no key.
        return { ...cause, matching, key: names[0] };
      })
      .filter(({ matching }) => matching.length > 0);
    drawRows(found.slice(0, more.show(found.length)), matches !== undefined);
    setText(empty, found.length > 0 ? "" : matches ? `No ${noun} matches.` : none);
  };
}
