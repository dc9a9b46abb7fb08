import { messageOf } from "../../model/errors.ts";
import type { Group } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { mapLimited } from "../shared/batch.ts";
import { type Reading, unreadGroup } from "../shared/guards.ts";
import { OwnWrites } from "../shared/own-writes.ts";
import type { FreshReading } from "../shared/writes.ts";
import { Details } from "./details.ts";
import { readInstances } from "./instances.ts";
import type { WireGroup } from "./protocol.ts";
import type { ProviderServer } from "./server.ts";

export const CONCURRENT_CALLS = 8;

/** Reads the server's groups. */
export class Inventory {
  readonly ownWrites: OwnWrites;
  readonly #context: ProviderContext;
  readonly #server: ProviderServer;
  readonly #details: Details;
  #gpu: { readonly label: string | undefined } | undefined;

  constructor(server: ProviderServer, context: ProviderContext) {
    this.#context = context;
    this.#server = server;
    this.#details = new Details(server, context);
    // Resizes are relative, and a server may lower its target for each deletion that it is asked for.
    this.ownWrites = new OwnWrites(context.clock, { resize: false, removal: false });
  }

  /** The server may start after Bellows, so this is known only from the first reading on. */
  get gpuLabel(): string | undefined {
    return this.#gpu?.label;
  }

  async observe(signal: AbortSignal): Promise<readonly Group[]> {
    const groups = await this.#list(signal);
    if (!this.#gpu) await this.#readGpuLabel(signal);
    this.#details.retain([...groups.keys()]);
    return mapLimited([...groups], CONCURRENT_CALLS, async ([id, listed]) => {
      try {
        return { ...this.ownWrites.apply(await this.#read(listed, signal)), ...(await this.#details.of(id, signal)) };
      } catch (error) {
        return unreadGroup(id, messageOf(error));
      }
    });
  }

  async readAfresh(id: string, signal: AbortSignal): Promise<FreshReading | undefined> {
    const listed = (await this.#list(signal)).get(id);
    return listed && this.ownWrites.correct(await this.#read(listed, signal));
  }

  async #list(signal: AbortSignal): Promise<Map<string, WireGroup>> {
    await this.#server.callOptional("Refresh", {}, signal);
    const { groups = [] } = await this.#server.call("NodeGroups", {}, signal);
    return new Map(groups.flatMap((group) => (group.id ? [[group.id, group]] : [])));
  }

  async #readGpuLabel(signal: AbortSignal): Promise<void> {
    try {
      this.#gpu = { label: (await this.#server.callOptional("GPULabel", {}, signal))?.label || undefined };
    } catch (error) {
      this.#context.log.debug(`GPULabel failed: ${messageOf(error)}`);
    }
  }

  async #read(
    { id = "", minSize: min = 0, maxSize: max = 0 }: WireGroup,
    signal: AbortSignal,
  ): Promise<Reading & Pick<Group, "shortfallFailure">> {
    const { size = 0 } = await this.#server.call("NodeGroupTargetSize", { id }, signal);
    if (size < 0) throw new Error(`NodeGroupTargetSize answered ${size}`);
    if (min < 0 || min > max) throw new Error(`NodeGroups gives the bounds ${min} to ${max}`);
    const listed = await this.#server.call("NodeGroupNodes", { id }, signal);
    return { id, min, max, target: size, ...readInstances(listed.instances ?? [], this.#context.nodes()) };
  }
}
