import { Random } from "../../../../model/random.ts";
import type { Cause } from "./cause.ts";

/** Each node's name picks its moment in this last share of the age, so that nodes made together do not go together. */
const SPREAD = 0.1;

/** `--max-node-age`. */
export const age: Cause<"age"> = {
  name: "age",

  review(context) {
    const { maxNodeAgeMs } = context.settings.lifecycle;
    if (maxNodeAgeMs === 0) return undefined;
    return {
      isDue({ node }) {
        const dueMs = node.createdMs + Math.round(maxNodeAgeMs * (1 - SPREAD * new Random(0, node.key).next()));
        context.requeueAt(dueMs);
        return context.nowMs >= dueMs;
      },
    };
  },
};
