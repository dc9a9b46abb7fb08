/** V8's profiles at the paths of Go's. Both are samples of call stacks, so neither holds any of the process's data. */

import { Session } from "node:inspector/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { SECOND_MS } from "../model/duration.ts";
import { InputError } from "../model/errors.ts";
import type { Reply, Route, Routes } from "./http.ts";

const DEFAULT_SECONDS = 30;
const MOST_SECONDS = 300;

const INDEX = `Open these in Chrome's developer tools. Each takes ?seconds=N, by default ${DEFAULT_SECONDS}.
/debug/pprof/profile  where CPU time goes (save as .cpuprofile)
/debug/pprof/heap     what allocates the memory that stays (save as .heapprofile)
`;

type Profile = (session: Session, wait: () => Promise<void>) => Promise<unknown>;

const cpu: Profile = async (session, wait) => {
  await session.post("Profiler.enable");
  await session.post("Profiler.start");
  await wait();
  return (await session.post("Profiler.stop")).profile;
};

const heap: Profile = async (session, wait) => {
  await session.post("HeapProfiler.startSampling");
  await wait();
  return (await session.post("HeapProfiler.stopSampling")).profile;
};

export function profilingRoutes(): Routes {
  let busy = false;
  const route =
    (profile: Profile): Route =>
    async (query): Promise<Reply> => {
      const seconds = Number(query.get("seconds") ?? DEFAULT_SECONDS);
      if (!(seconds > 0 && seconds <= MOST_SECONDS))
        throw new InputError(`seconds must be above 0 and at most ${MOST_SECONDS}`);
      if (busy) return { status: 409, body: "Another profile is being taken.\n" };
      const session = new Session();
      session.connect();
      busy = true;
      try {
        const taken = await profile(session, () => sleep(seconds * SECOND_MS));
        return { contentType: "application/json", body: JSON.stringify(taken) };
      } finally {
        session.disconnect();
        busy = false;
      }
    };
  return new Map([
    ["/debug/pprof/", () => ({ body: INDEX })],
    ["/debug/pprof/profile", route(cpu)],
    ["/debug/pprof/heap", route(heap)],
  ]);
}
