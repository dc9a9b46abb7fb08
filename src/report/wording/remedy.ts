/** The cures that are one command, ready to paste. */
import { DO_NOT_DISRUPT_ANNOTATION, SCALE_DOWN_DISABLED_ANNOTATION } from "../../model/node.ts";
import type { NodeReason } from "../../model/reasons.ts";
import { SAFE_TO_EVICT } from "./drain.ts";

/** A file may hold names that no API server would take, and that a shell would run. */
const HARMLESS = /^[\w./=,-]+$/;

type Held = Extract<NodeReason, { kind: "held-by-pod" }>;

function annotationFor({ block }: Held): string | undefined {
  switch (block.why) {
    case "no-controller":
    case "custom-controller":
    case "running-job":
      return `${SAFE_TO_EVICT}=true`;
    case "opted-out":
    case "until-completion":
      return `${SAFE_TO_EVICT}-`;
    case "do-not-disrupt":
      return `${DO_NOT_DISRUPT_ANNOTATION}-`;
    default:
      return undefined;
  }
}

function argumentsFor(node: string, reason: NodeReason): string[] | undefined {
  if (reason.kind === "disabled" && reason.by === "annotation") {
    return ["annotate", `node/${node}`, `${SCALE_DOWN_DISABLED_ANNOTATION}-`];
  }
  if (reason.kind !== "held-by-pod") return undefined;
  const [namespace, name] = reason.pod.split("/");
  const annotation = annotationFor(reason);
  return annotation === undefined ? undefined : ["annotate", `--namespace=${namespace}`, `pod/${name}`, annotation];
}

export function remedyFor(node: string, reason: NodeReason): string | undefined {
  const words = argumentsFor(node, reason);
  return words?.every((word) => HARMLESS.test(word)) ? `kubectl ${words.join(" ")}` : undefined;
}
