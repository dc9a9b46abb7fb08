import type { VirtualMachine } from "@azure/arm-compute";
import { MINUTE_MS } from "../../../model/duration.ts";
import { messageOf } from "../../../model/errors.ts";
import type { Outcome } from "../../../model/group.ts";
import type { ProviderContext } from "../../context.ts";
import { mapLimited } from "../../shared/batch.ts";
import { ACCEPTED } from "../../shared/outcome.ts";
import { READ_LAG_MS } from "../../shared/own-writes.ts";
import { outcomeOf } from "../errors.ts";
import type { PoolApi } from "./api.ts";
import { parseName } from "./machines.ts";

interface Deletion {
  readonly accepted: boolean;
  /** The ids of the network interfaces and the system disk that are still to be deleted. */
  readonly parts: Set<string>;
  /** When it was asked for, or last seen under way. */
  activeMs: number;
  gone: boolean;
  retryAtMs: number;
}

/** Time for the node and the parts of a deleted machine to go, before another machine takes its name. */
const NAME_REST_MS = 5 * MINUTE_MS;
/** Azure keeps an interface reserved for three minutes after its machine. */
const RETRY_MS = MINUTE_MS;
const GIVE_UP_MS = 30 * MINUTE_MS;
const PARALLEL_DELETES = 4;

/** Data disks are left alone: they may be persistent volumes. */
function partsOf({ networkProfile, storageProfile }: VirtualMachine): string[] {
  const parts = [...(networkProfile?.networkInterfaces ?? []), storageProfile?.osDisk?.managedDisk];
  return parts.flatMap((part) => part?.id ?? []);
}

/** A pool's machines that Bellows is deleting. Their interfaces and disks stay behind, and can go only after them. */
export class Deletions {
  readonly #context: ProviderContext;
  readonly #api: PoolApi;
  /** By the machine's name in lower case. */
  readonly #deletions = new Map<string, Deletion>();

  constructor(context: ProviderContext, api: PoolApi) {
    this.#context = context;
    this.#api = api;
  }

  async start(machine: VirtualMachine, signal: AbortSignal): Promise<Outcome> {
    const { name = "", storageProfile } = machine;
    const outcome = await this.#api.deleteMachine(name, signal).then(() => ACCEPTED, outcomeOf);
    if (outcome.kind !== "accepted" && outcome.kind !== "unknown") return outcome;
    const { clock, log } = this.#context;
    const parts = partsOf(machine);
    const accepted = outcome.kind === "accepted";
    this.#deletions.set(name.toLowerCase(), {
      accepted,
      parts: new Set(parts),
      activeMs: clock.now(),
      gone: false,
      retryAtMs: 0,
    });
    log.info(`Once ${name} has gone, these are deleted too: ${parts.join(", ")}`);
    const blob = storageProfile?.osDisk?.vhd?.uri;
    if (blob) log.warn(`${name} has an unmanaged disk. Delete ${blob}, or no machine can take that name again`);
    return outcome;
  }

  isGoing(name: string): boolean {
    return this.#deletions.get(name.toLowerCase())?.accepted ?? false;
  }

  get any(): boolean {
    return [...this.#deletions.values()].some(({ gone }) => !gone);
  }

  get numbers(): number[] {
    return [...this.#deletions.keys()].flatMap((name) => parseName(name)?.number ?? []);
  }

  update(machines: readonly VirtualMachine[]): void {
    const nowMs = this.#context.clock.now();
    const states = new Map(machines.map(({ name = "", provisioningState }) => [name.toLowerCase(), provisioningState]));
    for (const [name, deletion] of this.#deletions) {
      const quietMs = nowMs - deletion.activeMs;
      const wasGone = deletion.gone;
      deletion.gone = !states.has(name);
      if (states.get(name) === "Deleting" || (deletion.gone && !wasGone)) deletion.activeMs = nowMs;
      else if (deletion.gone && deletion.parts.size === 0 && quietMs >= NAME_REST_MS) this.#deletions.delete(name);
      else if (!deletion.gone && quietMs >= READ_LAG_MS) {
        this.#deletions.delete(name);
        this.#context.log.warn(`Azure did not delete machine ${name}`);
      }
    }
  }

  /** Deletes what the machines that are gone have left. It never throws. */
  async deleteParts(signal: AbortSignal): Promise<void> {
    const nowMs = this.#context.clock.now();
    const due = [...this.#deletions.values()].filter(({ gone, retryAtMs }) => gone && nowMs >= retryAtMs);
    await mapLimited(due, PARALLEL_DELETES, async (deletion) => {
      deletion.retryAtMs = nowMs + RETRY_MS;
      for (const id of deletion.parts) {
        try {
          await this.#api.deletePart(id, signal);
        } catch (error) {
          if (nowMs - deletion.activeMs < GIVE_UP_MS) continue;
          this.#context.log.warn(`${id} is left over from a deleted machine; delete it by hand: ${messageOf(error)}`);
        }
        deletion.parts.delete(id);
      }
    });
  }
}
