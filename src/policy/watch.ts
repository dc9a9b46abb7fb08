import { SECOND_MS } from "../model/duration.ts";
import { messageOf } from "../model/errors.ts";
import type { Policy } from "../model/policy.ts";
import { MIB } from "../model/quantity.ts";
import type { Clock } from "../ports/clock.ts";
import { readUserFile } from "../ports/files.ts";
import type { Log } from "../ports/log.ts";

export interface WatchOptions {
  readonly log: Log;
  readonly clock: Clock;
  readonly onChange: (policy: Policy) => void;
}

const POLL_MS = SECOND_MS;
const LIMIT_BYTES = MIB / 4;

const readText = (path: string): Promise<string> => readUserFile("--policy-file", path, LIMIT_BYTES);

// The parser's libraries take about 20 MB, which a run without a policy file should not pay.
const parse = async (text: string, path: string): Promise<Policy> =>
  (await import("./parse.ts")).parsePolicy(text, path);

export const readPolicy = async (path: string): Promise<Policy> => parse(await readText(path), path);

/**
 * Gives a function that returns the last good policy. Only the first reading throws, as there is none to keep yet.
 * It polls the content, since a file watch misses the symlink swap with which the kubelet updates a ConfigMap.
 */
export async function watchPolicy(
  path: string,
  { log, clock, onChange }: WatchOptions,
  signal: AbortSignal,
): Promise<() => Policy> {
  let judged = await readText(path);
  let policy = await parse(judged, path);
  let previous = judged;
  let complaint: string | undefined;

  async function poll(): Promise<void> {
    const text = await readText(path);
    complaint = undefined;
    // An editor may be halfway through writing, and half a policy can be valid. Wait for two equal readings.
    const settled = text === previous;
    previous = text;
    if (!settled || text === judged) return;
    judged = text;
    policy = await parse(text, path);
    log.info(`Reloaded the policy from ${path}.`, { path });
    onChange(policy);
  }

  function complain(error: unknown): void {
    if (messageOf(error) === complaint) return;
    complaint = messageOf(error);
    log.error(`Keeping the last good policy. ${complaint.replaceAll("\n", "; ")}`, { path });
  }

  async function follow(): Promise<never> {
    for (;;) {
      await clock.sleep(POLL_MS, signal);
      await poll().catch(complain);
    }
  }

  follow().catch((error: unknown) => signal.aborted || complain(error));
  return () => policy;
}
