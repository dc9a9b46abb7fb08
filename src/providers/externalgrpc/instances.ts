import type { Group, Instance, LaunchFailure } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import { launchFailure } from "../shared/outcome.ts";
import type { WireInstance, WireNode } from "./protocol.ts";

const STATES: readonly Instance["state"][] = ["running", "running", "creating", "deleting"];
const OUT_OF_RESOURCES = 1;
const FAKE_NODE_ANNOTATION = "k8s.io/cluster-autoscaler/fake-node-reason";
const CREATE_ERROR = "create-error";

function failureOf({ status }: WireInstance): LaunchFailure | undefined {
  const { code, message = "", errorClass } = status?.failure ?? {};
  if (!code) return undefined;
  const failure = launchFailure(code, message);
  return errorClass === OUT_OF_RESOURCES && failure.kind === "other" ? { ...failure, kind: "capacity" } : failure;
}

/** An entry without an id cannot be removed by name, so it counts as shortfall and lends that its failure. */
export function readInstances(
  listed: readonly WireInstance[],
  nodes: ReadonlyMap<string, Node>,
): Pick<Group, "instances" | "shortfallFailure"> {
  const instances: Instance[] = [];
  let shortfallFailure: LaunchFailure | undefined;
  for (const entry of listed) {
    const state = STATES[entry.status?.state ?? 0] ?? "running";
    const failure = state === "creating" ? failureOf(entry) : undefined;
    const { id } = entry;
    // Some servers list a machine under its node's name.
    if (id) instances.push({ id, providerId: id, nodeName: nodes.get(id)?.key, state, failure });
    else shortfallFailure ??= failure;
  }
  return { instances, shortfallFailure };
}

/** Whether this is the stand-in for a launch that failed. */
export const isFailedLaunch = ({ annotations }: WireNode): boolean =>
  annotations[FAKE_NODE_ANNOTATION] === CREATE_ERROR;

/** The machines as nodes. One that has no node gets the stand-in that servers expect. */
export function wireNodes(machines: readonly Instance[], nodes: ReadonlyMap<string, Node>): WireNode[] {
  const byProviderId = new Map([...nodes.values()].map((node) => [node.providerId.toLowerCase(), node]));
  return machines.map(({ id, failure }) => {
    const node = nodes.get(id) ?? byProviderId.get(id.toLowerCase());
    if (node)
      return { providerId: node.providerId, name: node.key, labels: node.labels, annotations: node.annotations };
    const annotations = { [FAKE_NODE_ANNOTATION]: failure ? CREATE_ERROR : "unregistered" };
    return { providerId: id, name: id, labels: {}, annotations };
  });
}
