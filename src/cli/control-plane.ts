import type { ControlPlane } from "../model/control-plane.ts";
import type { Profile } from "../model/profile.ts";
import { readUserFile } from "../ports/files.ts";
import type { Flags } from "./flags/parse.ts";

async function readProfiles(path: string): Promise<Profile[]> {
  const text = await readUserFile("--scheduler-config-file", path);
  // The parser's libraries take about 20 MB, which a run without the file should not pay.
  return (await import("../policy/scheduler-config.ts")).parseSchedulerConfig(text, path);
}

/** Lays what the flags say about the scheduler over what is known of it. */
export async function controlPlaneFrom(flags: Flags, known: ControlPlane = {}): Promise<ControlPlane> {
  const gates = flags["feature-gates"].map(({ name, on }) => [name.trim(), on] as const);
  const path = flags["scheduler-config-file"];
  return {
    ...known,
    ...(path && { profiles: await readProfiles(path) }),
    ...(gates.length > 0 && { gates: { ...known.gates, ...Object.fromEntries(gates) } }),
  };
}
