// The features of batch clusters, for the fault simulation. Each works on groups of its own, fenced off by a taint.
import assert from "node:assert/strict";
import { putBuffer, putRequest } from "../support/batch.ts";
import { taint, toleration } from "../support/facts.ts";
import { checker } from "./invariants.ts";

/** Adds a group, and returns what a pod needs to run there and nowhere else. */
export function fencedGroup(sim, name, spec, pool = name) {
  sim.cloud.add({ name, labels: { pool }, taints: [taint(pool)], ...spec });
  return { nodeSelector: { pool }, tolerations: [toleration(pool)] };
}

/** `check` sees each accepted write, and returns what is wrong with it. */
function watch(sim, check) {
  const expect = checker(sim);
  sim.journal.onEntry((entry) => {
    const fault = entry.outcome?.kind === "accepted" && check(entry);
    expect(!fault, fault);
  });
}

/** A group has the nodes that are wanted, and no others but those that a bare pod landed on. */
function assertSize(sim, group, wanted, feature, fewest = wanted) {
  const isPinned = (node) => [...sim.state.loadOf(node).pods].some(({ traits }) => !traits.owner);
  const [size, pinned] = [sim.targets[group], sim.group(group).machines.filter(isPinned).length];
  assert.ok(size >= fewest && size <= wanted + pinned, `${feature}: ${group} has ${size} nodes, and needs ${wanted}`);
}

export function gangs(sim, random) {
  const places = ["left", "right"].map((name) => fencedGroup(sim, name, { max: 3 }));
  const requests = [];
  const ask = () => {
    // One in four asks for more than a group may have, and must never cost a node.
    const counts = [random.between(1, 2), random.between(1, 4)];
    const sets = places.map((place, i) => ({ count: counts[i], cpu: 3, ...place }));
    requests.push({ counts, ...putRequest(sim, `gang${sim.clock.now()}`, sets) });
  };
  const bookedOnes = () => requests.filter((request) => request.is("Provisioned") && !request.is("BookingExpired"));
  const lately = ({ sinceMs }) => sim.clock.now() - sinceMs < 3 * 60_000;
  const isMoving = () => requests.some((request) => request.read().conditions.some(lately));
  let everPossible = false;
  watch(sim, ({ kind, group }) => {
    return kind === "grow" && ["left", "right"].includes(group) && !everPossible && "Gangs: part of one was bought";
  });
  return {
    flags: ["--enable-provisioning-requests", "--provisioning-request-max-backoff-time=2m"],
    // Requests that do not fit together are served in turn, long after they were made.
    keptRoom: () => requests.reduce((total, { counts }) => total + counts[0] + counts[1], 0),
    keepsRoomIn: /^(left|right)$/,
    stir() {
      if (requests.length > 0 && random.chance(0.3)) requests.shift().delete();
      else ask();
      everPossible ||= requests.some(({ counts }) => counts[1] <= 3);
    },
    unrest({ plan }) {
      const atLimit = plan?.batch.requests.some(({ state }) => state.shortage?.misses[0]?.obstacle.kind === "limit");
      if (bookedOnes().length > 0 || atLimit || isMoving()) return undefined;
      const waits = requests.some((request) => request.counts[1] <= 3 && !request.is("Provisioned"));
      return waits ? "Gangs: one that fits still waits" : undefined;
    },
    atRest({ settings }) {
      const booked = bookedOnes();
      const wanted = places.map((_, i) => booked.reduce((total, { counts }) => total + counts[i], 0));
      // A booked node that someone else took away cannot be bought again past the limit.
      const isFull = Object.values(sim.targets).reduce((total, nodes) => total + nodes) >= settings.limits.maxNodes;
      const wasRobbed = (group) =>
        sim.journal.of("machine-ending").some((ending) => ending.group === group && ending.why !== "removed");
      for (const [i, group] of isMoving() ? [] : ["left", "right"].entries())
        assertSize(sim, group, wanted[i], "Gangs", isFull && wasRobbed(group) ? 0 : wanted[i]);
      for (const request of requests)
        assert.ok(request.counts[1] <= 3 || !request.is("Provisioned"), "Gangs: one that cannot fit was provisioned");
    },
  };
}

export function wholeGroup(sim, random) {
  const size = random.between(2, 4);
  const place = fencedGroup(sim, "slice", { max: size, options: { zeroOrMax: true } });
  const job = sim.deploy("sliced", { replicas: random.between(0, 1), cpu: 3, ...place });
  let disturbed = false;
  sim.journal.onEntry(({ kind, what }) => (disturbed ||= kind === "fault" && /slice/.test(what)));
  watch(sim, ({ kind, group, to }) => {
    if (group !== "slice") return false;
    if (kind === "grow") return to !== size && `Whole group: it grew to ${to} of ${size}`;
    return !disturbed && sim.targets.slice > 0 && `Whole group: ${sim.targets.slice} of its nodes were left`;
  });
  return {
    keptRoom: () => size,
    keepsRoomIn: /^slice$/,
    stir: () => job.scale(random.between(0, size)),
    atRest() {
      const used = sim.group("slice").machines.some((node) => sim.state.loadOf(node).workloadCount > 0);
      assert.ok(used || sim.targets.slice === 0, "Whole group: it is kept for nothing");
    },
  };
}

export function buffers(sim, random) {
  const place = fencedGroup(sim, "warm", { max: 8 });
  const web = sim.deploy("warmed", { replicas: 0, cpu: 3, ...place });
  let [replicas, buffer] = [0, undefined];
  return {
    flags: ["--capacity-buffer-pod-injection-enabled"],
    keptRoom: () => 3,
    keepsRoomIn: /^warm$/,
    stir() {
      replicas = random.between(1, 3);
      buffer = putBuffer(sim, "spare", { replicas, cpu: 3, ...place });
      web.scale(random.between(0, 3));
    },
    atRest({ plan }) {
      assert.ok(buffer.is("Provisioning"), "Buffers: the status does not say that room is kept");
      if (!plan.batch.buffers[0].state.shortage) assertSize(sim, "warm", web.replicas + replicas, "Buffers");
    },
  };
}

export function autoProvisioning(sim, random) {
  const place = fencedGroup(sim, "model", { max: 3 });
  sim.cloud.machineTypes = [16, 32, 64].map((cpu) => ({ name: `c${cpu}`, cpu }));
  const jobs = [12, 24, 48].map((cpu) => sim.deploy(`wide${cpu}`, { replicas: 0, cpu, ...place }));
  const created = () => [...sim.cloud.groups.values()].filter(({ spec }) => spec.autoprovisioned);
  watch(sim, ({ kind }) => kind === "create-group" && created().length > 2 && "Auto-provisioning: past the cap");
  sim.journal.onEntry(({ kind, group }) => assert.ok(kind !== "delete-group" || group.includes("-auto-")));
  return {
    flags: [
      "--node-autoprovisioning-enabled",
      "--autoprovisioning-model-group=model",
      "--max-autoprovisioned-node-group-count=2",
    ],
    stir: () => random.pick(jobs).scale(random.between(0, 2)),
    atRest() {
      const waiting = jobs.some(({ pending }) => pending > 0);
      assert.ok(waiting || created().every(({ target }) => target > 0), "Auto-provisioning: an empty group is left");
    },
  };
}
