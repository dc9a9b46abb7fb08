// Waiting pods or nodes, under their causes. The search covers all of them; only the first are drawn.
import { html, keyedList, moreButton, setText } from "./dom.js";
import { counted, dollars, TONE_NAMES } from "./text.js";

function causeRow(noun, redraw) {
  const [pill, amount, names] = [html("span"), html("span", { class: "amount" }), html("span", { class: "names" })];
  const [why, cure] = [html("p", { class: "sentence" }), html("p", { class: "cure" })];
  const more = moreButton(3, 200, redraw);
  const element = html(
    "li",
    {},
    html("header", {}, pill, html("span", { class: "who" }, names, more.element), amount),
    why,
    cure,
  );
  function update(cause) {
    const { tone, matching } = cause;
    const price = cause.perHour > 0 && matching.length === cause.names.length && `${dollars(cause.perHour)}/h`;
    pill.className = `pill ${tone}`;
    setText(pill, TONE_NAMES.get(tone));
    setText(amount, [matching.length > 1 && counted(matching.length, noun), price].filter(Boolean).join(" · "));
    setText(names, matching.slice(0, more.show(matching.length)).join(", "));
    setText(why, cause.cause);
    // A busy node is no problem, so its cure would only be noise.
    setText(cure, cause.cure && tone !== "busy" ? `To change that, ${cause.cure}.` : "");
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
    () => causeRow(noun, redraw),
  );

  return (causes, matches) => {
    const found = causes
      .map((cause, index) => {
        const { names, tone } = cause;
        const matching = matches ? names.filter((name) => matches(name, cause.cause, TONE_NAMES.get(tone))) : names;
        // The words of a cause change with each second that it counts down, so they are no key.
        return { ...cause, matching, key: names[0] ?? index };
      })
      .filter(({ matching }) => matching.length > 0);
    drawRows(found.slice(0, more.show(found.length)));
    setText(empty, found.length > 0 ? "" : matches ? `No ${noun} matches.` : none);
  };
}
