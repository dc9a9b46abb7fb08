import { setTimeout as sleep } from "node:timers/promises";

export { sleep };

/** Polls until `probe` gives a truthy value. `what` may be a function, to describe the state at the deadline. */
export async function until(what, probe, timeoutMs = 90_000, everyMs = 50) {
  const deadlineMs = Date.now() + timeoutMs;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadlineMs) {
      throw new Error(`timed out waiting for ${typeof what === "function" ? await what() : what}`);
    }
    await sleep(everyMs);
  }
}

/** Retries an assertion until it holds, and throws its last failure at the deadline. */
export async function eventually(check, timeoutMs = 90_000, everyMs = 50) {
  const deadlineMs = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadlineMs) throw error;
    }
    await sleep(everyMs);
  }
}

export async function inParallel(items, work, width = 16) {
  const queue = items[Symbol.iterator]();
  const worker = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: width }, worker));
}
