import { messageOf } from "../../model/errors.ts";
import type { CloudTraits, Group, Outcome } from "../../model/group.ts";
import type { Provider, Resize } from "../../ports/provider.ts";
import type { ProviderContext } from "../context.ts";
import { mapLimited } from "../shared/batch.ts";
import {
  type Reading,
  refuseGrow,
  refuseRemove,
  refuseTrim,
  removable,
  unknownGroup,
  unreadGroup,
} from "../shared/guards.ts";
import { ACCEPTED, refused } from "../shared/outcome.ts";
import { laggingRefusal, OwnWrites } from "../shared/own-writes.ts";
import type { Channel } from "./channel.ts";
import { Details } from "./details.ts";
import { outcomeOfCall, wasCutOff } from "./errors.ts";
import { readInstances, wireNodes } from "./instances.ts";
import type { WireGroup } from "./protocol.ts";
import { ProviderServer } from "./server.ts";

const CONCURRENT_CALLS = 8;

type ServerReading = Reading & Pick<Group, "shortfallFailure">;

export class GrpcProvider implements Provider {
  readonly #channel: Channel;
  readonly #context: ProviderContext;
  readonly #server: ProviderServer;
  readonly #details: Details;
  readonly #ownWrites: OwnWrites;
  #traits: CloudTraits = {
    name: "externalgrpc",
    balancingIgnoredLabels: [],
    resourceHint: "it in the node that the server's NodeGroupTemplateNodeInfo returns",
  };
  #knowsGpuLabel = false;

  constructor(channel: Channel, context: ProviderContext) {
    this.#channel = channel;
    this.#context = context;
    this.#server = new ProviderServer(channel, context);
    this.#details = new Details(this.#server, context);
    this.#ownWrites = new OwnWrites(context.clock);
  }

  /** The server may start after Bellows, so the GPU label is known only from the first reading on. */
  get traits(): CloudTraits {
    return this.#traits;
  }

  async observe(signal: AbortSignal): Promise<readonly Group[]> {
    const groups = await this.#list(signal);
    if (!this.#knowsGpuLabel) await this.#readGpuLabel(signal);
    this.#details.retain([...groups.keys()]);
    return mapLimited([...groups], CONCURRENT_CALLS, async ([id, listed]) => {
      try {
        return { ...(await this.#read(listed, signal)), ...(await this.#details.of(id, signal)) };
      } catch (error) {
        return unreadGroup(id, messageOf(error));
      }
    });
  }

  grow(id: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#fromFreshReading(
      id,
      signal,
      async (reading) => refuseGrow(reading, size) ?? this.#resize(id, size, signal),
    );
  }

  trim(id: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#fromFreshReading(
      id,
      signal,
      async (reading) => refuseTrim(reading, size) ?? this.#resize(id, size, signal),
    );
  }

  remove(id: string, instanceIds: readonly string[], signal: AbortSignal): Promise<Outcome> {
    return this.#fromFreshReading(id, signal, async (reading) => {
      const victims = removable(reading, instanceIds);
      const refusal = refuseRemove(reading, victims);
      if (refusal || victims.length === 0) return refusal ?? ACCEPTED;
      if (this.#ownWrites.mayHaveRemoved(id, victims)) return laggingRefusal(id);
      const nodes = wireNodes(victims, this.#context.nodes());
      const disowned = await mapLimited(nodes, CONCURRENT_CALLS, async (node) => {
        const reply = await this.#server.callOptional("NodeGroupForNode", { node }, signal);
        return reply && reply.group?.id !== id ? [node.name] : [];
      });
      if (disowned.flat().length > 0) {
        return refused("invalid", `NodeGroupForNode does not place ${disowned.flat().join(", ")} in ${id}`);
      }
      const removed = victims.map((victim) => victim.id);
      const size = { from: reading.target, to: reading.target - removed.length };
      return this.#send(id, size, removed, () => this.#server.call("NodeGroupDeleteNodes", { id, nodes }, signal));
    });
  }

  /** `Cleanup` is not sent: the next leader carries on with the same server. */
  close(): void {
    this.#channel.close();
  }

  async #list(signal: AbortSignal): Promise<Map<string, WireGroup>> {
    await this.#server.callOptional("Refresh", {}, signal);
    const { groups = [] } = await this.#server.call("NodeGroups", {}, signal);
    return new Map(groups.flatMap((group) => (group.id ? [[group.id, group]] : [])));
  }

  async #readGpuLabel(signal: AbortSignal): Promise<void> {
    try {
      const reply = await this.#server.callOptional("GPULabel", {}, signal);
      this.#traits = { ...this.#traits, gpuLabel: reply?.label || undefined };
      this.#knowsGpuLabel = true;
    } catch (error) {
      this.#context.log.debug(`GPULabel failed: ${messageOf(error)}`);
    }
  }

  async #read({ id = "", minSize: min = 0, maxSize: max = 0 }: WireGroup, signal: AbortSignal): Promise<ServerReading> {
    const { size = 0 } = await this.#server.call("NodeGroupTargetSize", { id }, signal);
    if (size < 0) throw new Error(`NodeGroupTargetSize answered ${size}`);
    if (min < 0 || min > max) throw new Error(`NodeGroups gives the bounds ${min} to ${max}`);
    const listed = await this.#server.call("NodeGroupNodes", { id }, signal);
    const members = readInstances(listed.instances ?? [], this.#context.nodes());
    return this.#ownWrites.apply({ id, min, max, target: size, ...members });
  }

  async #fromFreshReading(id: string, signal: AbortSignal, write: (reading: ServerReading) => Promise<Outcome>) {
    try {
      const listed = (await this.#list(signal)).get(id);
      return listed ? await write(await this.#read(listed, signal)) : unknownGroup(id);
    } catch (error) {
      return outcomeOfCall(error);
    }
  }

  async #resize(id: string, { from, to }: Resize, signal: AbortSignal): Promise<Outcome> {
    // Resizes are relative, so one that lands after its deadline would add to its repeat.
    const repeats = this.#ownWrites.inDoubt(id).some((write) => write.from === from);
    if (repeats || this.#ownWrites.refuseLagging(id)) return laggingRefusal(id);
    const method = to > from ? "NodeGroupIncreaseSize" : "NodeGroupDecreaseTargetSize";
    return this.#send(id, { from, to }, [], () => this.#server.call(method, { id, delta: to - from }, signal));
  }

  async #send(id: string, size: Resize, removed: string[], call: () => Promise<unknown>): Promise<Outcome> {
    try {
      await call();
      this.#ownWrites.record(id, size, removed);
      return ACCEPTED;
    } catch (error) {
      if (wasCutOff(error)) this.#ownWrites.recordDoubt(id, size, removed);
      return outcomeOfCall(error);
    }
  }
}
