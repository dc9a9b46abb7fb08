import { MINUTE_MS, SECOND_MS } from "../model/duration.ts";
import type { Random } from "../model/random.ts";
import { taint } from "./builders.ts";
import type { Cloud } from "./cloud.ts";
import type { ControlPlane } from "./cluster-port.ts";
import type { FaultRates } from "./faults.ts";
import { type CloudGroup, STOCK_OUTS } from "./group.ts";

export interface Target extends ControlPlane {
  readonly cloud: Cloud;
  readonly freeze: (ms: number) => void;
}

interface Scene extends Target {
  readonly random: Random;
  readonly group: CloudGroup;
  /** How long the trouble lasts. */
  readonly spanMs: number;
}

/** Each starts a trouble, and says what it did and how to end it. One that finds no target does nothing. */
const TROUBLES = {
  "stock-out": ({ group, random }) => {
    group.stockOut = random.pick(STOCK_OUTS);
    return { what: `${group.spec.name}, ${group.stockOut}`, end: () => (group.stockOut = undefined) };
  },
  "never-joins": ({ group }) => {
    group.neverJoins = true;
    return { what: group.spec.name, end: () => (group.neverJoins = false) };
  },
  "group-error": ({ group }) => {
    group.error = "the cloud cannot read this group";
    return { what: group.spec.name, end: () => (group.error = undefined) };
  },
  "unready-node": ({ world, kubelets, random }) => {
    const name = random.pick([...world.state.all("nodes").keys()]);
    if (name === undefined) return undefined;
    kubelets.fail(name);
    return { what: name, end: () => kubelets.recover(name) };
  },
  interruption: ({ group, random }) => {
    const id = random.pick(group.machines);
    if (id === undefined) return undefined;
    group.interrupt(id);
    return { what: id };
  },
  "passing-taint": ({ kubelets, group, random }) => {
    const name = random.pick(group.machines);
    if (name === undefined) return undefined;
    kubelets.taint(name, taint("maintenance"));
    return { what: name, end: () => kubelets.editNode(name, { removeTaints: ["maintenance"] }) };
  },
  // A termination handler's taint stays for the rest of the node's life.
  "termination-notice": ({ kubelets, group, random }) => {
    const name = random.pick(group.machines);
    if (name === undefined) return undefined;
    kubelets.taint(name, taint("termination-handler/spot", name));
    return { what: name, end: () => group.interrupt(name) };
  },
  "twin-node": ({ world, kubelets, group, random }) => {
    const name = random.pick(group.machines);
    if (name === undefined) return undefined;
    kubelets.twin(name, random.pick([0, world.clock.now()]));
    return { what: name, end: () => kubelets.leave(`${name}-twin`, "removed") };
  },
  webhook: ({ faults, random }) => {
    const operation = random.pick(["editNode", "evict"] as const) ?? "evict";
    faults.webhook = { [operation]: () => "not now" };
    return { what: operation, end: () => (faults.webhook = {}) };
  },
  "frozen-leader": ({ freeze, random }) => {
    const ms = random.between(5, 90) * SECOND_MS;
    freeze(ms);
    return { what: `for ${ms} ms` };
  },
  "deaf-watch": ({ world, faults, random, spanMs }) => {
    const kind = random.pick(["pods", "nodes"] as const) ?? "pods";
    faults.deafUntilMs[kind] = Math.max(faults.deafUntilMs[kind] ?? 0, world.clock.now() + Math.ceil(spanMs / 8));
    return { what: `${kind} for ${Math.ceil(spanMs / 8)} ms` };
  },
  "second-writer": ({ group, random }) => {
    group.resize(Math.max(group.min, Math.min(group.max, group.target + random.between(-2, 2))));
    return { what: `${group.spec.name} to ${group.target}` };
  },
  "broken-watch": ({ world, faults, spanMs }) => {
    faults.watchesBrokenUntilMs = Math.max(faults.watchesBrokenUntilMs, world.clock.now() + Math.ceil(spanMs / 4));
    return { what: "all kinds" };
  },
  "lagging-watch": ({ faults, random }) => {
    const kind = random.pick(["pods", "nodes", "poddisruptionbudgets"] as const) ?? "pods";
    const lagMs = random.between(SECOND_MS, 20 * SECOND_MS);
    faults.watchLagMs[kind] = lagMs;
    return { what: `${kind} by ${lagMs} ms`, end: () => delete faults.watchLagMs[kind] };
  },
  "clock-jump": ({ faults, random }) => {
    faults.clockSkewMs = random.between(-30, 30) * MINUTE_MS;
    return { what: `to ${faults.clockSkewMs} ms off`, end: () => (faults.clockSkewMs = 0) };
  },
} satisfies Record<string, (scene: Scene) => { what: string; end?: () => unknown } | undefined>;

export type Trouble = keyof typeof TROUBLES;

export const ALL_TROUBLES = Object.keys(TROUBLES) as Trouble[];

const ROUGH_RATES: FaultRates = {
  "lose-reply": 0.03,
  "stale-read": 0.05,
  throttle: 0.01,
  outage: 0.02,
  delay: 0.02,
  kill: 0.01,
};

export interface ChaosSpec {
  /** All unless given. */
  readonly troubles?: readonly Trouble[];
  /** `ROUGH_RATES` unless given. */
  readonly rates?: FaultRates;
  /** The mean time between two troubles: 3 minutes unless given. */
  readonly everyMs?: number;
}

/** Starts seeded faults of calls and troubles of the world. Returns the function that ends them all. */
export function unleash(plane: Target, random: Random, spec: ChaosSpec): () => void {
  const { troubles = ALL_TROUBLES, rates = ROUGH_RATES, everyMs = 3 * MINUTE_MS } = spec;
  const { clock, journal } = plane.world;
  const endings = new Set<() => void>();

  const strike = (): void => {
    const trouble = random.pick(troubles);
    const group = random.pick([...plane.cloud.groups.values()]);
    if (!trouble || !group) return;
    const spanMs = random.between(10 * SECOND_MS, 20 * MINUTE_MS);
    const begun: { what: string; end?: () => unknown } | undefined = TROUBLES[trouble]({
      ...plane,
      random,
      group,
      spanMs,
    });
    if (!begun) return;
    journal.record({ kind: "fault", what: `${trouble}: ${begun.what}` });
    const end = (): void => {
      if (endings.delete(end)) begun.end?.();
    };
    endings.add(end);
    clock.after(spanMs, end);
  };
  const strikeLater = (): (() => void) =>
    clock.after(random.between(1, 2 * everyMs), () => {
      strike();
      cancel = strikeLater();
    });

  let cancel = strikeLater();
  plane.faults.rates = rates;
  return () => {
    cancel();
    plane.faults.rates = {};
    for (const end of endings) end();
  };
}
