import { messageOf } from "../../model/errors.ts";
import { mapLimited } from "../shared/batch.ts";
import type { ComputeApi, Manager } from "./api.ts";
import { faultOf } from "./errors.ts";
import { groupId, type ZonalName } from "./names.ts";

export const PARALLEL_READS = 8;

/** What one scan could read of a project's groups. */
export interface ProjectListing {
  readonly managers: readonly Manager[];
  /** Why a group that may well exist is not among them. */
  readonly causeOf: (ref: ZonalName) => string | undefined;
  /** Set when the list could not be had. */
  readonly error?: unknown;
}

/** Never throws. Where listing is denied, the `named` groups are read one by one. */
export async function listProject(
  api: ComputeApi,
  project: string,
  named: readonly ZonalName[],
  signal: AbortSignal,
): Promise<ProjectListing> {
  try {
    const { managers, unreachableZones } = await api.listManagers(project, signal);
    return {
      managers,
      causeOf: ({ zone }) => (unreachableZones.includes(zone) ? `zone ${zone} is unreachable` : undefined),
    };
  } catch (error) {
    const causes = new Map<string, string>();
    const read = (ref: ZonalName): Promise<Manager | undefined> =>
      api.getManager(ref, signal).catch((cause: unknown) => void causes.set(groupId(ref), messageOf(cause)));
    const found = await mapLimited(faultOf(error).status === 403 ? named : [], PARALLEL_READS, read);
    const managers = found.filter((manager) => manager !== undefined);
    return { managers, causeOf: (ref) => causes.get(groupId(ref)) ?? messageOf(error), error };
  }
}
