// What decisions and stories share: lines by their time, under the date of each day.
import { link } from "./address.js";
import { fixedRow, html } from "./dom.js";
import { dateOf, timeOfDay } from "./text.js";

const TONES = new Map([
  ["grow", "coming"],
  ["create-group", "coming"],
  ...["ordered", "joined", "ready", "created", "placed"].map((kind) => [kind, "coming"]),
  ...["bound", "started"].map((kind) => [kind, "busy"]),
  ...["move", "move-started", "drain-started", "evicted", "moved", "gone", "surplus"].map((kind) => [kind, "leaving"]),
  ["waiting", "held"],
  ["unready", "unready"],
  ["drain", "leaving"],
  ["removed", "leaving"],
  ["mark-candidate", "leaving"],
  ["warn", "held"],
  ["error", "stuck"],
  ["story", "story"],
]);

/** Its time is a link that picks that time in the charts. */
export function eventRow({ atMs, kind }, ...content) {
  const at = new Date(Math.ceil(atMs / 1000) * 1000).toISOString().replace(".000", "");
  const time = link({ at }, html("time", { datetime: at, title: dateOf(atMs) }, timeOfDay(atMs)));
  time.tabIndex = -1;
  return html("li", { class: `event ${TONES.get(kind) ?? "resting"}` }, time, html("div", {}, ...content));
}

/** Puts `{ key, heading }` before the first item of each day. */
export const underDates = (items, title = "") =>
  items.flatMap((item, i) => {
    const date = dateOf(item.atMs);
    if (i > 0 && date === dateOf(items[i - 1].atMs)) return [item];
    return [{ key: `${title} ${date}`, heading: title ? `${title} · ${date}` : date }, item];
  });

export const headingRow = ({ heading }) => fixedRow(html("li", { class: "date" }, heading));
