// What the user has searched for, selected and picked. It lives in the address, so it can be reloaded and shared.
import { html } from "./dom.js";

const SUBJECTS = ["node", "pod", "group"];
const NO_SUBJECT = Object.fromEntries(SUBJECTS.map((kind) => [kind, undefined]));

let params = new URLSearchParams(location.search);
let onChange = () => {};

/** The times that an `<input type="datetime-local">` can hold. */
const isPickable = (ms) => ms >= 0 && ms < Date.UTC(9999, 0);

export function address() {
  const kind = SUBJECTS.find((each) => params.get(each));
  const at = params.get("at") ?? "";
  const atMs = Date.parse(/T[\d:.]+$/.test(at) ? `${at}Z` : at);
  return {
    search: params.get("q") ?? "",
    subject: kind && { kind, name: params.get(kind) },
    atMs: isPickable(atMs) ? atMs : undefined,
    span: params.get("span"),
  };
}

/** With `replace` the Back button skips this step, as it should skip each key that is typed. */
export function go(changes, { replace = false } = {}) {
  const before = params.toString();
  // A subject's story covers what a new search finds, and there is one subject at a time.
  const changesSubject = ["q", ...SUBJECTS].some((key) => key in changes);
  for (const [key, value] of Object.entries({ ...(changesSubject && NO_SUBJECT), ...changes })) {
    if (value) params.set(key, value);
    else params.delete(key);
  }
  const after = params.toString();
  if (after === before) return;
  onChange();
  const readable = after.replace(/%2F|%3A/g, decodeURIComponent);
  history[replace ? "replaceState" : "pushState"](null, "", after ? `?${readable}` : location.pathname);
}

export function pickTime(atMs, options) {
  // Rounded up, so that what happened at that very moment is included.
  const at = isPickable(atMs) && new Date(Math.ceil(atMs / 1000) * 1000).toISOString().replace(".000", "");
  go({ at }, options);
}

export const clearSubject = () => go(NO_SUBJECT);

export const hrefOf = (changes) => `?${new URLSearchParams(changes)}`;

export const link = (changes, ...children) => html("a", { href: hrefOf(changes) }, ...children);

/** `followed` hears of each link of the page's own that the user follows. */
export function watchAddress(changed, followed) {
  onChange = changed;
  addEventListener("popstate", () => {
    params = new URLSearchParams(location.search);
    changed();
  });
  document.addEventListener("click", (event) => {
    const anchor = event.target.closest('a[href^="?"]');
    if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const changes = Object.fromEntries(new URLSearchParams(anchor.search));
    go(changes);
    followed(anchor, changes);
  });
}
