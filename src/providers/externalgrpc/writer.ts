import type { Outcome } from "../../model/group.ts";
import type { ProviderContext } from "../context.ts";
import { mapLimited } from "../shared/batch.ts";
import { ACCEPTED, refused } from "../shared/outcome.ts";
import type { Change } from "../shared/own-writes.ts";
import type { FreshReading, Writer } from "../shared/writes.ts";
import { outcomeOfCall } from "./errors.ts";
import { isFailedLaunch, wireNodes } from "./instances.ts";
import { CONCURRENT_CALLS, type Inventory } from "./inventory.ts";
import type { ProviderServer } from "./server.ts";

export function grpcWriter(
  server: ProviderServer,
  inventory: Inventory,
  context: ProviderContext,
): Writer<FreshReading> {
  const send = (id: string, change: Change, call: () => Promise<unknown>): Promise<Outcome> =>
    inventory.ownWrites.send(id, change, () => call().then(() => ACCEPTED, outcomeOfCall));

  return {
    readAfresh: (id, signal) => inventory.readAfresh(id, signal),

    // The protocol has the server refuse a decrease that would cost a machine.
    isLaunching: () => false,

    resize({ id }, { from, to }, signal) {
      const method = to > from ? "NodeGroupIncreaseSize" : "NodeGroupDecreaseTargetSize";
      return send(id, { from, to }, () => server.call(method, { id, delta: to - from }, signal));
    },

    async remove({ id, target }, victims, signal) {
      const nodes = wireNodes(victims, context.nodes());
      // A failed launch runs no pods and has no labels, by which some servers place a node. Its group's list is enough.
      const toConfirm = nodes.filter((node) => !isFailedLaunch(node));
      const verdicts = await mapLimited(toConfirm, CONCURRENT_CALLS, async (node) => {
        const reply = await server.callOptional("NodeGroupForNode", { node }, signal);
        return reply && reply.group?.id !== id ? [node.name] : [];
      });
      const disowned = verdicts.flat().join(", ");
      if (disowned) return refused("invalid", `NodeGroupForNode does not place ${disowned} in ${id}`);
      const change = { from: target, to: target - victims.length, removed: victims.map((victim) => victim.id) };
      return send(id, change, () => server.call("NodeGroupDeleteNodes", { id, nodes }, signal));
    },

    outcomeOf: outcomeOfCall,
  };
}
