/** The three writes of a provider, each from a reading made for it and behind the guards. */
import type { Instance, Outcome } from "../../model/group.ts";
import type { Provider, Resize } from "../../ports/provider.ts";
import { type Reading, refuseGrow, refuseRemove, refuseTrim, removable, unknownGroup } from "./guards.ts";
import { ACCEPTED } from "./outcome.ts";
import { laggingRefusal } from "./own-writes.ts";

export interface FreshReading extends Reading {
  /** The cloud did not show Bellows's last write yet. The reading has been corrected for it. */
  readonly lagging: boolean;
}

/** What is particular to one cloud. Any of it may throw. */
export interface Writer<Fresh extends FreshReading> {
  /** Undefined when the group is not managed. */
  readAfresh(id: string, signal: AbortSignal): Promise<Fresh | undefined>;
  /** Whether a machine may be on its way that the reading does not list. */
  isLaunching(group: Fresh, signal: AbortSignal): boolean | Promise<boolean>;
  resize(group: Fresh, size: Resize, signal: AbortSignal): Promise<Outcome>;
  /** There is at least one victim, and each is a member that is not going already. */
  remove(group: Fresh, victims: readonly Instance[], signal: AbortSignal): Promise<Outcome>;
  outcomeOf(error: unknown): Outcome;
}

export type Writes = Pick<Provider, "grow" | "trim" | "remove">;

export function guardedWrites<Fresh extends FreshReading>(writer: Writer<Fresh>): Writes {
  async function afterReading(id: string, signal: AbortSignal, write: (group: Fresh) => Promise<Outcome>) {
    try {
      const group = await writer.readAfresh(id, signal);
      return group ? await write(group) : unknownGroup(id);
    } catch (error) {
      return writer.outcomeOf(error);
    }
  }

  const resize = (group: Fresh, size: Resize, signal: AbortSignal): Outcome | Promise<Outcome> =>
    group.lagging ? laggingRefusal(group.id) : writer.resize(group, size, signal);

  return {
    grow: (id, size, signal) =>
      afterReading(id, signal, async (group) => refuseGrow(group, size) ?? resize(group, size, signal)),

    trim: (id, size, signal) =>
      afterReading(id, signal, async (group) => {
        // Launches are asked after last, since a cloud may tell of a machine before it lists it.
        const refusal = refuseTrim(group, size) ?? refuseTrim(group, size, await writer.isLaunching(group, signal));
        return refusal ?? resize(group, size, signal);
      }),

    remove: (id, instanceIds, signal) =>
      afterReading(id, signal, async (group) => {
        const victims = removable(group, instanceIds);
        return refuseRemove(group, victims) ?? (victims.length > 0 ? writer.remove(group, victims, signal) : ACCEPTED);
      }),
  };
}
