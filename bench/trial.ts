// One run of one command: a control plane, a cloud and the autoscaler, all stopped at the end.
import { startBellows } from "../test/support/bellows.ts";
import { startKubelets } from "../test/support/kubelets.ts";
import { startPlane } from "../test/support/plane.ts";
import { firstNodes, startCloud } from "./cloud.ts";
import { startLightPlane } from "./light/plane.ts";

export const PATIENCE_MS = 600_000;

function* concatenated(...iterables) {
  for (const iterable of iterables) yield* iterable;
}

/**
 * `server` is "scheduling" (a whole control plane, with kubelets), "real" (its API server alone) or "light".
 * `objects` are stored before anything starts, and the other options are the cloud's.
 * `work` gets `{ plane, cloud, kubelets, start }` and returns the figures.
 */
export async function runTrial(command, { server, groups, objects = [], ...booting }, work) {
  const preload = concatenated(firstNodes(groups), objects);
  const schedules = server === "scheduling";
  const startServer = server === "light" ? startLightPlane : startPlane;
  const plane = await startServer({ preload, scheduler: schedules, controllers: schedules });
  let kubelets;
  let subject;
  try {
    kubelets = schedules ? await startKubelets(plane) : undefined;
    const leave = (name) => kubelets?.leave(name) ?? plane.api.delete(`/api/v1/nodes/${name}`);
    const cloud = await startCloud(plane, groups, { ...booting, leave });
    const start = async (flags = []) => {
      const options = { command, user: plane, hurry: false, timeoutMs: PATIENCE_MS };
      subject = await startBellows(plane, { ...options, flags: ["--cloud-provider=clusterapi", ...flags] });
      return subject;
    };
    const figures = await work({ plane, cloud, kubelets, start });
    return { ...figures, peakMiB: subject.peakMiB() };
  } finally {
    await subject?.stop();
    kubelets?.stop();
    await plane.stop();
  }
}
