// All about one node, pod or group: what it is, why it stays or waits, and what has happened to it.
import { link } from "./address.js";
import { fixedRow, html, keyedList, limitedList, setText, setWords } from "./dom.js";
import { eventRow, headingRow, underDates } from "./events.js";
import { linked, nameList, wordsIn } from "./names.js";
import { capitalized, cureOf, number, TONE_NAMES } from "./text.js";

function factRow({ label, to }) {
  const value = to ? link(to) : html("span");
  const element = html("div", {}, html("dt", {}, label), html("dd", {}, value));
  return { element, update: ({ text }) => setText(value, text) };
}

function podRow({ name }) {
  const note = html("span", { class: "quiet" });
  return { element: html("li", {}, link({ pod: name }, name), note), update: (pod) => setText(note, pod.note) };
}

/** The names that its text only counts, as in "and 84 more", follow it. */
function entryRow(entry) {
  const { text, details = [] } = entry;
  const named = new Set([text, ...details].flatMap(wordsIn));
  const lines = details.map((line) => html("p", { class: "quiet" }, ...linked({ ...entry, text: line })));
  const lists = ["node", "pod"].flatMap((kind) => {
    const others = entry[`${kind}s`].filter((name) => !named.has(name));
    if (others.length === 0) return [];
    const { element, draw } = nameList(kind, [2, 200]);
    draw(others);
    return [html("p", { class: "quiet" }, "Among them: ", element)];
  });
  return fixedRow(eventRow(entry, html("p", {}, ...linked(entry)), ...lines, ...lists));
}

/** Made anew for each subject, so that nothing stays unfolded from the last. */
function body() {
  const [facts, pods, entries] = [html("dl"), html("ul", { class: "pods" }), html("ol", { class: "events" })];
  const [cause, next, cure, command] = ["cause", "next", "cure", "command"].map((name) => html("p", { class: name }));
  const [podsTitle, summary, remark] = [html("h3"), html("p", { class: "summary" }), html("p", { class: "empty" })];
  const drawFacts = keyedList(facts, ({ label, to }) => `${label} ${JSON.stringify(to)}`, factRow);
  const podList = limitedList(pods, ({ name }) => name, podRow, [5, 200]);
  const drawEntries = keyedList(
    entries,
    ({ key }) => key,
    (row) => (row.heading ? headingRow(row) : entryRow(row)),
  );
  const why = html("div", { class: "why" }, cause, next, cure, command);
  const podsPart = html("div", {}, podsTitle, pods, podList.more);
  function update(story) {
    setText(cause, story.why && `${capitalized(story.why.cause)}.`);
    setText(next, story.why?.next);
    setWords(cure, cureOf({ ...story.why, tone: story.tone }));
    setWords(command, story.why?.command);
    why.hidden = !story.why;
    drawFacts(story.facts);
    podsPart.hidden = story.pods.length === 0;
    setText(podsTitle, `${story.kind === "group" ? "Pods that wait for it" : "Pods"} (${number(story.pods.length)})`);
    podList.draw(story.pods);
    const keyed = story.entries.map((entry) => ({ ...entry, key: `${entry.atMs} ${entry.text} ${entry.nodes}` }));
    drawEntries(underDates(keyed));
    setText(summary, story.summary.join("\n"));
    setText(remark, story.remark);
  }
  return { elements: [why, facts, podsPart, html("h3", {}, "What happened"), summary, remark, entries], update };
}

export function storyIn(panel, onClose) {
  const [kind, name, pill] = [html("h2"), html("strong", { id: "story-name" }), html("span")];
  const close = html("button", { type: "button", class: "close", "aria-label": "Close (Escape)" }, "×");
  const [content, waiting] = [
    html("div", { class: "scrolls", tabindex: "0", role: "group" }),
    html("p", { class: "empty" }),
  ];
  content.setAttribute("aria-labelledby", name.id);
  close.addEventListener("click", onClose);
  panel.append(html("header", {}, html("div", {}, kind, name, pill), close), content);
  let [key, shown] = [undefined, undefined];

  /** `excuse` is what to say while there is no story. */
  function draw(subject, story, excuse) {
    panel.hidden = !subject;
    if (!subject) return void (key = undefined);
    const next = `${subject.kind} ${subject.name} ${story !== undefined}`;
    if (next !== key) {
      [key, shown] = [next, story && body()];
      content.replaceChildren(...(shown?.elements ?? [waiting]));
      content.scrollTop = 0;
    }
    panel.className = `panel ${story?.tone ?? "resting"}`;
    pill.className = story ? "pill" : "";
    setText(kind, subject.kind);
    setText(name, subject.name);
    setText(pill, story && (story.status ?? TONE_NAMES.get(story.tone)));
    setText(waiting, excuse);
    shown?.update(story);
  }
  return { draw, focus: () => content.focus() };
}
