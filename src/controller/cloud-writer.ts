import { messageOf } from "../model/errors.ts";
import type { Outcome } from "../model/group.ts";
import type { Action, GroupWrite } from "../model/plan.ts";
import type { Provider } from "../ports/provider.ts";

export type GroupManagement = Extract<Action, { kind: "create-group" | "delete-group" }>;

const NO_FACTORY: Outcome = {
  kind: "refused",
  why: "invalid",
  message: "this provider cannot create or delete groups",
};

async function send(provider: Provider, action: GroupWrite | GroupManagement, signal: AbortSignal): Promise<Outcome> {
  switch (action.kind) {
    case "grow":
      return provider.grow(action.group, { from: action.from, to: action.to }, signal);
    case "trim":
      return provider.trim(action.group, { from: action.from, to: action.to }, signal);
    case "remove":
      return provider.remove(action.group, action.instances, signal);
    case "create-group":
      return provider.factory?.create(action.model, action.machineType, signal) ?? NO_FACTORY;
    case "delete-group":
      return provider.factory?.delete(action.group, signal) ?? NO_FACTORY;
  }
}

/** Makes one call to the cloud. A provider that throws all the same leaves the outcome unknown. */
export async function writeToCloud(
  provider: Provider,
  action: GroupWrite | GroupManagement,
  signal: AbortSignal,
): Promise<Outcome> {
  signal.throwIfAborted();
  const outcome = await send(provider, action, signal).catch(
    (error: unknown): Outcome => ({ kind: "unknown", message: messageOf(error) }),
  );
  signal.throwIfAborted();
  return outcome;
}
