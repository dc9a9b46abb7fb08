const RETRY_MS = 2000;
const TIMEOUT_MS = 15_000;
const LOOKUP_REFRESH_MS = 1000;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function untilVisible() {
  while (document.hidden)
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/** Asks for the state for as long as the page is in sight. `onChange` gets the latest state, and whether it is live. */
export async function follow(onChange) {
  let state;
  let tag = "";
  for (;;) {
    await untilVisible();
    const before = tag;
    try {
      const response = await fetch("state", {
        headers: { "If-None-Match": tag },
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      if (response.status !== 304) {
        if (!response.ok) throw new Error(`status ${response.status}`);
        state = await response.json();
        tag = response.headers.get("ETag") ?? `"${Date.now()}"`;
      }
    } catch {
      tag = "";
    }
    const live = tag !== "";
    if (!live || tag !== before) onChange(state, live);
    await sleep(live ? state.refreshMs : RETRY_MS);
  }
}

/**
 * Keeps the answer to one question at a time, and asks again when `revision` changes. The function that this returns
 * gives what it holds at once: `value` is the latest answer, and `isCurrent` says whether it is to this `url`.
 */
export function lookup(onAnswer) {
  let [wanted, asked, held, busy, timer] = [{}, {}, {}, false, undefined];
  async function ask() {
    const isNew = wanted.url !== asked.url;
    if (busy || !wanted.url || (!isNew && wanted.revision === asked.revision)) return;
    clearTimeout(timer);
    const waitMs = isNew ? 0 : asked.atMs + LOOKUP_REFRESH_MS - performance.now();
    if (waitMs > 0) return void (timer = setTimeout(() => void ask(), waitMs));
    [busy, asked] = [true, { ...wanted, atMs: performance.now() }];
    try {
      const response = await fetch(asked.url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
      held = response.ok
        ? { url: asked.url, value: await response.json() }
        : { url: asked.url, error: await response.text() };
      // The server is still reading its history, and will know more in a moment.
      if (held.value?.isPartial) asked.revision = {};
    } catch {
      // The page says that it is offline, and the next state that arrives has this asked again.
    }
    busy = false;
    onAnswer();
  }
  return (url, revision) => {
    wanted = { url, revision };
    if (!url) [asked, held] = [{}, {}];
    void ask();
    return { value: held.value, error: held.error, isCurrent: held.url === url };
  };
}
