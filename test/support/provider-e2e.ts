// The real command with the real scheduler, over a fake cloud: zero nodes, up, and down to zero.
import assert from "node:assert/strict";
import { after, type TestContext } from "node:test";
import { BRISK_TIMERS, startBellows } from "./bellows.ts";
import { startKubelets } from "./kubelets.ts";
import { pod } from "./objects.ts";
import { startPlane } from "./plane.ts";

type Eventually<Value> = Value | Promise<Value>;
type Plane = Awaited<ReturnType<typeof startPlane>>;
type Texts = Record<string, string>;

/** The node that a machine registers. Its `resources` lie over 4 CPUs and 16Gi. */
export interface MachineNode {
  readonly name: string;
  readonly providerID?: string;
  readonly resources?: Texts;
  readonly labels?: Texts;
  readonly annotations?: Texts;
  readonly taints?: readonly object[];
}

/** A fake cloud whose groups are all empty. */
export interface EmptyCloud {
  readonly flags: readonly string[];
  readonly env?: Texts;
  /** Passed on to `startBellows`, for other rights than those of upstream's chart. */
  readonly user?: unknown;
  /** The short form of a pod, as in objects.ts, that needs a node to itself. By default it asks for 3 CPUs. */
  readonly workload?: object;
  /** Lets the cloud finish what it has begun, and returns the node of each machine that then exists. */
  settle(): Eventually<readonly MachineNode[]>;
  /** The sum of all groups' targets. */
  target(): Eventually<number>;
}

const PODS = ["first", "second"];

const LEFT_BY_BELLOWS = [
  "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status",
  "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cluster-autoscaler",
];

// The tests of one process share it, one after another.
let sharedPlane: Promise<Plane> | undefined;
after(async () => (await sharedPlane)?.stop());

async function emptyPlane(): Promise<Plane> {
  const plane = await (sharedPlane ??= startPlane({ scheduler: true }));
  await plane.api.delete("/api/v1/namespaces/default/pods", { gracePeriodSeconds: 0 });
  for (const leftover of ["/api/v1/nodes", ...LEFT_BY_BELLOWS]) await plane.api.delete(leftover);
  return plane;
}

/** Two pods must buy exactly two nodes, and each node must go after its pod. The command is stopped when `t` ends. */
export async function scaleFromZeroAndBack(t: TestContext, start: (plane: Plane) => Eventually<EmptyCloud>) {
  const plane = await emptyPlane();
  const kubelets = await startKubelets(plane);
  let running: Awaited<ReturnType<typeof startBellows>> | undefined;
  t.after(async () => {
    await running?.stop();
    kubelets.stop();
  });
  const cloud = await start(plane);
  const bellows = await startBellows(plane, {
    flags: [...BRISK_TIMERS, ...cloud.flags],
    // Node 20 then warns of all that later releases do.
    env: { NODE_PENDING_DEPRECATION: "1", ...cloud.env },
    user: cloud.user,
  });
  running = bellows;
  assert.equal(await cloud.target(), 0);

  const joined = new Set<string>();
  const everJoined = new Set<string>();
  async function followCloud(): Promise<void> {
    const nodes = await cloud.settle();
    for (const node of nodes.filter(({ name }) => !joined.has(name))) {
      await kubelets.join(node);
      joined.add(node.name);
      everJoined.add(node.name);
    }
    for (const name of joined) {
      if (!nodes.some((node) => node.name === name) && joined.delete(name)) await kubelets.leave(name);
    }
  }
  const reach = (count: number) =>
    bellows.until(`${count} nodes, each with a running pod`, async () => {
      await followCloud();
      return joined.size === count && kubelets.running().length === count && (await cloud.target()) === count;
    });

  for (const name of PODS) await plane.api.create(pod({ ...(cloud.workload ?? { cpu: 3 }), name }));
  await reach(PODS.length);
  for (const [gone, name] of PODS.entries()) {
    await plane.api.delete(`/api/v1/namespaces/default/pods/${name}`);
    await reach(PODS.length - gone - 1);
  }

  assert.equal(everJoined.size, PODS.length, "no machine is bought in vain");
  assert.deepEqual([kubelets.lost(), kubelets.evictions()], [[], []], "no pod is disturbed");
  assert.doesNotMatch(bellows.log(), /DeprecationWarning/);
  if (process.platform === "linux") t.diagnostic(`peak resident memory: ${bellows.peakMiB()} MiB`);
  return { bellows, plane };
}
