// A small cluster as kubectl prints it, and the commands' answers about files.
import fs from "node:fs";
import path from "node:path";
import { after, mock } from "node:test";
import { COMMANDS } from "../../src/cli/command-table.ts";
import { loadSituation } from "../../src/cli/inspection/load.ts";
import { parseCommand } from "../../src/cli/inspection/options.ts";
import { Page } from "../../src/inspect/views/page.ts";
import { node, pod, replicaSet } from "../support/objects.ts";
import { temporaryFolder } from "../support/processes.ts";

export const BORN = "2026-01-05T00:00:00Z";
export const DUMPED = "2026-01-06T00:00:00Z";
export const POOL = "eks.amazonaws.com/nodegroup";
export const SECRET = "hunter2-never-shown";

export function dumpedNode(name, pool, { cpu = 4, labels, ...rest } = {}) {
  const resources = { cpu: String(cpu), memory: `${4 * cpu}Gi` };
  const object = node({ name, resources, labels: { ...(pool && { [POOL]: pool }), ...labels }, ...rest });
  object.metadata.creationTimestamp = BORN;
  object.status.conditions = [{ type: "Ready", status: "True", lastHeartbeatTime: DUMPED }];
  return object;
}

/** A pod that runs on `nodeName`, or that the scheduler has refused. */
export function dumpedPod(name, nodeName, { owner, ...rest } = {}) {
  const object = pod({ name, nodeName, namespace: "shop", cpu: 1, memory: "1Gi", ...rest });
  const ownerReferences = owner && [{ kind: "ReplicaSet", name: owner, controller: true }];
  Object.assign(object.metadata, { uid: `uid-${name}`, creationTimestamp: BORN, ownerReferences });
  Object.assign(object.spec.containers[0], { command: [SECRET], env: [{ name: "PASSWORD", value: SECRET }] });
  object.metadata.annotations = { "kubectl.kubernetes.io/last-applied-configuration": SECRET, ...rest.annotations };
  object.status = nodeName
    ? { phase: "Running", conditions: [{ type: "Ready", status: "True" }] }
    : { phase: "Pending", conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] };
  return object;
}

const web = { owner: "web-7c9", labels: { app: "web", "pod-template-hash": "7c9" } };

/** One empty node, one to drain, one held and one busy; a pod to buy for, and one that fits nowhere. */
export const sampleObjects = () =>
  structuredClone([
    ...["a", "b", "c", "d"].map((name) => dumpedNode(`general-${name}`, "general")),
    dumpedNode("large-a", "large", { cpu: 16 }),
    dumpedNode("control", undefined, {
      labels: { "node-role.kubernetes.io/control-plane": "" },
      taints: [{ key: "control", effect: "NoSchedule" }],
    }),
    replicaSet({ name: "web-7c9", namespace: "shop", replicas: 4, cpu: 1 }),
    replicaSet({ name: "index", namespace: "shop", replicas: 2, cpu: 15.5 }),
    ...["a", "a", "a", "b"].map((place, i) => dumpedPod(`web-7c9-${i}`, `general-${place}`, web)),
    dumpedPod("debug", "general-c", { namespace: "tools", cpu: "100m" }),
    dumpedPod("index-0", "large-a", { owner: "index", cpu: 15.5 }),
    dumpedPod("index-1", undefined, { owner: "index", cpu: 15.5 }),
    dumpedPod("giant", undefined, { cpu: 20 }),
  ]);

export const listOf = (items) => ({ apiVersion: "v1", items, kind: "List", metadata: { resourceVersion: "" } });

let folder;
after(() => folder?.remove());

/** Writes a file of its own, and returns its path. */
export function fileOf(content) {
  folder ??= temporaryFolder("inspect");
  const file = path.join(folder.dir, `file-${fs.readdirSync(folder.dir).length}`);
  const plain = typeof content === "string" || Buffer.isBuffer(content);
  fs.writeFileSync(file, plain ? content : JSON.stringify(content, null, 4));
  return file;
}

export const quietly = () => {};

export const situationIn = (content, ...flags) =>
  loadSituation(parseCommand({ options: {} }, ["--from", fileOf(content), ...flags]), quietly);

export function textOf(show, value, screen = { colour: false, width: Infinity }) {
  const page = new Page(screen);
  show(page, value);
  return page.text;
}

/** Runs a command in this process, and resolves to what it prints. */
export async function answerOf(command, ...args) {
  const { run } = await COMMANDS.get(command).load();
  const printed = [];
  // The test runner's own reports pass through standard output as buffers.
  const write = process.stdout.write.bind(process.stdout);
  const spy = mock.method(process.stdout, "write", (chunk, ...rest) =>
    typeof chunk === "string" ? printed.push(chunk) : write(chunk, ...rest),
  );
  await run(args).finally(() => spy.mock.restore());
  return printed.join("");
}

export const askAbout = (objects, command, ...args) => answerOf(command, "--from", fileOf(listOf(objects)), ...args);

export const askSample = (...args) => askAbout(sampleObjects(), ...args);
