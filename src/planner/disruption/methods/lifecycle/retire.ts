import { labelOf } from "../../../../model/labels.ts";
import { RETIRE_ANNOTATION } from "../../../../model/lifecycle.ts";
import type { Cause } from "./cause.ts";

/** An operator asks for one node to be replaced. */
export const retire: Cause<"retire"> = {
  name: "retire",

  review: (context) => ({
    isDue({ node }) {
      const given = labelOf(node.annotations, RETIRE_ANNOTATION);
      const value = given?.trim().toLowerCase() ?? "false";
      if (value !== "true" && value !== "false") {
        const message = `Node ${node.key} has the annotation ${RETIRE_ANNOTATION}=${given}, which is ignored. Set it to true or false.`;
        context.warn("BadRetireAnnotation", message, node.key);
      }
      return value === "true";
    },
  }),
};
