const RETRY_MS = 2000;
const TIMEOUT_MS = 15_000;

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
