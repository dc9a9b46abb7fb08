import type { ControlPlane } from "../model/control-plane.ts";
import type { Flags } from "./flags/parse.ts";

/** Lays what the flags say about the scheduler over what is known of it. */
export async function controlPlaneFrom(flags: Flags, known: ControlPlane = {}): Promise<ControlPlane> {
  const gates = flags["feature-gates"].map(({ name, on }) => [name.trim(), on] as const);
  return { ...known, ...(gates.length > 0 && { gates: { ...known.gates, ...Object.fromEntries(gates) } }) };
}
