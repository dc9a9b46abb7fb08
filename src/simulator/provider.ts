import { SECOND_MS } from "../model/duration.ts";
import type { CloudTraits, Group, Outcome } from "../model/group.ts";
import type { GroupFactory, Provider, Resize } from "../ports/provider.ts";
import { type Cloud, withMachineType } from "./cloud.ts";
import { declaredTemplate } from "./group-spec.ts";
import { describeFailure, type Failure, type Reply, valueOf, type Wire } from "./wire.ts";

function outcomeOf(failure: Failure): Outcome {
  if (failure.kind === "throttle") return { kind: "throttled", retryAfterMs: failure.retryAfterSeconds * SECOND_MS };
  const message = describeFailure(failure);
  return failure.kind === "deny" ? { kind: "refused", why: "denied", message } : { kind: "unknown", message };
}

export class SimulatedProvider implements Provider {
  readonly traits: CloudTraits;
  /** There is one only when the cloud has machine types. */
  readonly factory: GroupFactory | undefined;
  readonly #cloud: Cloud;
  readonly #wire: Wire;
  #pausedUntilMs = 0;

  constructor(cloud: Cloud, wire: Wire) {
    this.#cloud = cloud;
    this.#wire = wire;
    this.traits = cloud.traits;
    this.factory = cloud.machineTypes.length > 0 ? this.#makeFactory() : undefined;
  }

  async observe(signal: AbortSignal): Promise<readonly Group[]> {
    return valueOf(await this.#call("observe", false, signal, (stale) => this.#cloud.read(stale)));
  }

  grow(group: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#write("grow", signal, () => this.#cloud.resize("grow", group, size));
  }

  trim(group: string, size: Resize, signal: AbortSignal): Promise<Outcome> {
    return this.#write("trim", signal, () => this.#cloud.resize("trim", group, size));
  }

  remove(group: string, instanceIds: readonly string[], signal: AbortSignal): Promise<Outcome> {
    return this.#write("remove", signal, () => this.#cloud.remove(group, instanceIds));
  }

  #makeFactory(): GroupFactory {
    const cloud = this.#cloud;
    return {
      machineTypes: async (model, signal) => {
        const spec = valueOf(await this.#call("machineTypes", false, signal, () => cloud.groups.get(model)?.spec));
        if (!spec) throw new Error(`there is no group ${model}`);
        return cloud.machineTypes.map((type) => ({
          name: type.name,
          template: declaredTemplate(withMachineType(spec, type)),
          pricePerHour: type.pricePerHour,
        }));
      },
      create: (model, machineType, signal) =>
        this.#write("create", signal, () => cloud.createGroup(model, machineType)),
      delete: (group, signal) => this.#write("delete", signal, () => cloud.deleteGroup(group)),
    };
  }

  // Real providers read before they write. Here the cloud does the checking, but that read can still fail.
  async #write(operation: string, signal: AbortSignal, serve: () => Outcome): Promise<Outcome> {
    const reading = await this.#call("readGroup", false, signal, () => {});
    if (reading.kind !== "answer") return outcomeOf(reading);
    const reply = await this.#call(operation, true, signal, serve);
    return reply.kind === "answer" ? reply.value : outcomeOf(reply);
  }

  async #call<Value>(
    operation: string,
    write: boolean,
    signal: AbortSignal,
    serve: (stale: boolean) => Value,
  ): Promise<Reply<Value>> {
    const { clock } = this.#wire;
    const pauseMs = this.#pausedUntilMs - clock.now();
    if (pauseMs > 0) return { kind: "throttle", retryAfterSeconds: pauseMs / SECOND_MS };
    const reply = await this.#wire.call({ server: "cloud", operation, write }, signal, serve);
    if (reply.kind === "throttle") this.#pausedUntilMs = clock.now() + reply.retryAfterSeconds * SECOND_MS;
    return reply;
  }
}
