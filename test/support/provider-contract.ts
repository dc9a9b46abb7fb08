import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import type { Group, Outcome } from "../../src/model/group.ts";
import { INSTANCE_TYPE_LABEL, ZONE_LABEL } from "../../src/model/labels.ts";
import type { Provider } from "../../src/ports/provider.ts";
import type { Faults } from "./fake-server.ts";
import { ManualClock } from "./provider-context.ts";

export interface ContractGroup {
  readonly name: string;
  readonly min: number;
  readonly max: number;
  /** Its target, and its number of running machines. */
  readonly size: number;
}

type Eventually<Value> = Value | Promise<Value>;

/** A provider over a fresh fake, with the levers and the truth of that fake. Groups go by `ContractGroup.name`. */
export interface ContractDriver {
  readonly provider: Provider;
  readonly faults: Faults;
  /** `Group.id`, where it differs from the name. */
  idOf?(name: string): string;
  target(name: string): Eventually<number>;
  /** The `Instance.id` of each machine that exists and is not being deleted. */
  machines(name: string): Eventually<readonly string[]>;
  /** Lets the cloud finish all that it has begun: launches succeed or fail, and deleted machines go. */
  settle(): Eventually<void>;
  /** Someone else sets the target. The cloud picks victims if it is below the machine count. */
  resize(name: string, target: number): Eventually<void>;
  /** From now on the group's launches fail for lack of capacity. */
  stockOut(name: string): Eventually<void>;
  /** From now on the group cannot be read. It is called before the first `observe`. */
  breakGroup(name: string): Eventually<void>;
  /** From now on reads show the cloud as it is at this moment, while writes go on landing. */
  freezeReads(): Eventually<void>;
  close(): Eventually<void>;

  // The levers below serve the optional clauses. Each of the first two is called before the first `observe`.

  /** Lets the cloud choose among several instance types for the group, and returns them as nodes are labelled. */
  readonly mixTypes?: (name: string) => Eventually<readonly string[]>;
  /** Lets the cloud choose among several zones for the group, and returns them as nodes are labelled. */
  readonly spreadZones?: (name: string) => Eventually<readonly string[]>;
  /** Raises the group's maximum as a user would, and adds a tag that nothing reads. */
  readonly retag?: (name: string, max: number) => Eventually<void>;
  /** The next increase is accepted. In `settle` it fails for lack of capacity, and leaves the former target. */
  readonly fallBack?: (name: string) => Eventually<void>;
  /** Gives the group's further machines another template, and leaves those that exist alone. */
  readonly changeTemplate?: (name: string) => Eventually<void>;
  /** Changes the template, and has the cloud begin to replace the machines by itself. */
  readonly startRoll?: (name: string) => Eventually<void>;
}

/** Builds a fake that holds these groups and serves its lists at most three items a page. */
export type StartDriver = (groups: readonly ContractGroup[], clock: ManualClock) => Promise<ContractDriver>;

const SCAN_MS = 10_000;
const PATIENCE_MS = 90_000;
const signal = new AbortController().signal;
const group = (name: string, size: number): ContractGroup => ({ name, min: 0, max: 10, size });
const live = ({ instances }: Group) => instances.filter(({ state }) => state !== "deleting");
/** An outcome in one word: its kind, or the reason of a refusal. */
export const verdict = (outcome: Outcome) => (outcome.kind === "refused" ? outcome.why : outcome.kind);
const outdatedIn = (seen: Group) =>
  live(seen)
    .flatMap(({ id, outdated }) => (outdated ? [id] : []))
    .toSorted();
const isFull = (size: number) => (seen: Group) => live(seen).filter(({ state }) => state === "running").length === size;
const failureOf = (seen: Group) => seen.shortfallFailure ?? live(seen).find(({ failure }) => failure)?.failure;

/** Calls the provider as the controller would, by group name. */
function operate(cloud: ContractDriver, clock: ManualClock) {
  const { provider } = cloud;
  const id = (name: string) => cloud.idOf?.(name) ?? name;
  const observe = () => clock.skipSleeps(() => provider.observe(signal));
  const write = async (call: () => Promise<Outcome>) => verdict(await clock.skipSleeps(call));
  return {
    cloud,
    clock,
    id,
    observe,
    grow: (name: string, from: number, to: number) => write(() => provider.grow(id(name), { from, to }, signal)),
    trim: (name: string, from: number, to: number) => write(() => provider.trim(id(name), { from, to }, signal)),
    remove: (name: string, ids: readonly string[]) => write(() => provider.remove(id(name), ids, signal)),
    machines: async (name: string) => (await cloud.machines(name)).toSorted(),
    /** Scans until the group reads as wanted. */
    see: async (name: string, wanted: (seen: Group) => unknown = (seen) => !seen.error): Promise<Group> => {
      for (const deadlineMs = Date.now() + PATIENCE_MS; ; clock.advance(SCAN_MS)) {
        const groups = await observe().catch((error: Error) => error);
        const seen = groups instanceof Error ? undefined : groups.find((each) => each.id === id(name));
        if (seen && wanted(seen)) return seen;
        const last = groups instanceof Error ? groups.stack : JSON.stringify(seen ?? groups);
        assert.ok(Date.now() < deadlineMs, `${name} never met ${String(wanted)}; last: ${last}`);
        await delay(10);
      }
    },
  };
}

interface Clause {
  readonly behaviour: string;
  readonly groups?: readonly ContractGroup[];
  check(run: ReturnType<typeof operate>): Promise<void>;
}

const CLAUSES = {
  paging: {
    behaviour: "reads every group and machine, across pages",
    groups: [group("a", 8), ...["b", "c", "d", "e", "f", "g"].map((name) => group(name, 0))],
    async check({ see, observe, id, machines }) {
      const a = await see("a", (seen) => live(seen).filter(({ state }) => state === "running").length === 8);
      assert.deepEqual([a.min, a.max, a.target, a.error], [0, 10, 8, undefined]);
      assert.deepEqual(a.instances.map((each) => each.id).toSorted(), await machines("a"));
      assert.ok(a.instances.every(({ providerId, nodeName }) => providerId || nodeName));
      const empty = await see("g");
      assert.ok((empty.template?.allocatable.cpu ?? 0) > 0, "an empty group has a template");
      const ids = (await observe()).map((each) => each.id);
      assert.deepEqual(ids.toSorted(), ["a", "b", "c", "d", "e", "f", "g"].map(id).toSorted());
    },
  },
  grow: {
    behaviour: "grows one group, and then shows its machines",
    async check({ cloud, see, grow }) {
      await see("a");
      assert.equal(await grow("a", 2, 5), "accepted");
      assert.equal((await see("a")).target, 5, "the next reading shows the write");
      await cloud.settle();
      await see("a", (seen) => seen.instances.filter(({ state }) => state === "running").length === 5);
      assert.deepEqual([await cloud.target("a"), await cloud.target("b")], [5, 1]);
    },
  },
  remove: {
    behaviour: "removes the named machine and no other, once however often it is asked",
    groups: [group("a", 4)],
    async check({ cloud, see, remove, machines }) {
      await see("a", (seen) => live(seen).length === 4);
      const before = await machines("a");
      const victims = before.slice(1, 3);
      assert.equal(await remove("a", victims), "accepted");
      await see("a", (seen) => seen.target === 2 && live(seen).length === 2);
      assert.equal(await remove("a", victims), "accepted", "while they are going");
      await cloud.settle();
      await see("a", (seen) => seen.instances.length === 2);
      assert.equal(await remove("a", victims), "accepted", "once they are gone");
      await cloud.settle();
      assert.deepEqual([await cloud.target("a"), await machines("a")], [2, [before[0], before[3]]]);
    },
  },
  foreign: {
    behaviour: "removes nothing for a machine of another group",
    async check({ cloud, see, remove, machines }) {
      await see("a");
      const before = [await machines("a"), await machines("b")];
      await remove("a", await machines("b"));
      await cloud.settle();
      assert.deepEqual([await machines("a"), await machines("b")], before);
      assert.deepEqual([await cloud.target("a"), await cloud.target("b")], [2, 1]);
    },
  },
  stockOut: {
    behaviour: "reports a stock-out, and gives the target back without touching a machine",
    async check({ cloud, see, grow, trim, remove, machines }) {
      await see("a");
      const before = await machines("a");
      await cloud.stockOut("a");
      const outcome = await grow("a", 2, 4);
      if (outcome !== "capacity") {
        assert.equal(outcome, "accepted");
        await cloud.settle();
        const seen = await see("a", failureOf);
        assert.equal(failureOf(seen)?.kind, "capacity");
        const failed = live(seen).flatMap(({ id, failure }) => (failure ? [id] : []));
        if (failed.length > 0) assert.equal(await remove("a", failed), "accepted");
        const { target } = await see("a", (now) => !live(now).some(({ id }) => failed.includes(id)));
        if (target > 2) assert.equal(await trim("a", target, 2), "accepted");
      }
      await cloud.settle();
      assert.deepEqual([await cloud.target("a"), await machines("a")], [2, before]);
    },
  },
  trim: {
    behaviour: "does not trim when machines arrived after the last reading",
    async check({ cloud, see, grow, trim, machines }) {
      await see("a");
      assert.equal(await grow("a", 2, 4), "accepted");
      await see("a", (seen) => seen.target === 4);
      await cloud.settle();
      const before = await machines("a");
      assert.equal(await trim("a", 4, 2), "stale");
      await cloud.settle();
      assert.deepEqual([await cloud.target("a"), await machines("a")], [4, before]);
    },
  },
  secondWriter: {
    behaviour: "refuses to resize from a size that someone else has changed",
    async check({ cloud, see, grow, trim }) {
      await see("a");
      await cloud.resize("a", 6);
      assert.equal(await grow("a", 2, 3), "stale");
      assert.equal(await trim("a", 2, 1), "stale");
      assert.equal(await cloud.target("a"), 6);
      await see("a", (seen) => seen.target === 6);
    },
  },
  staleRead: {
    behaviour: "writes no size from a reading that predates its own write",
    async check({ cloud, see, grow, observe }) {
      await see("a");
      await cloud.freezeReads();
      assert.equal(await grow("a", 2, 5), "accepted");
      await observe();
      assert.equal(await grow("a", 2, 3), "stale");
      assert.equal(await cloud.target("a"), 5);
    },
  },
  failedRead: {
    behaviour: "writes no size while reads fail",
    async check({ cloud, see, grow, trim }) {
      await see("a");
      cloud.faults.inject("reads", { kind: "outage" });
      assert.notEqual(await grow("a", 2, 3), "accepted");
      assert.notEqual(await trim("a", 2, 1), "accepted");
      assert.equal(cloud.faults.count("writes"), 0);
    },
  },
  throttling: {
    behaviour: "makes no call until Retry-After has passed, and then carries on",
    async check({ cloud, clock, see, grow, observe }) {
      await see("a");
      cloud.faults.inject("all", { kind: "throttle", retryAfterSeconds: 60 });
      assert.equal(await grow("a", 2, 3), "throttled");
      cloud.faults.heal();
      const callsBefore = cloud.faults.count();
      for (let scan = 0; scan < 5; scan++) {
        clock.advance(SCAN_MS);
        const groups = await observe().catch(() => []);
        assert.ok(
          groups.every(({ error, target }) => error || target > 0),
          "no size is made up",
        );
        assert.equal(await grow("a", 2, 3), "throttled");
      }
      assert.deepEqual(cloud.faults.calls.slice(callsBefore), []);
      clock.advance(3 * SCAN_MS);
      await see("a");
      assert.equal(await grow("a", 2, 3), "accepted");
      assert.equal(await cloud.target("a"), 3);
    },
  },
  denial: {
    behaviour: "names a missing right",
    async check({ cloud, see, grow }) {
      await see("a");
      cloud.faults.inject("writes", { kind: "deny" });
      assert.equal(await grow("a", 2, 3), "denied");
      assert.equal((await see("a")).target, 2);
    },
  },
  lostGrowReply: {
    behaviour: "buys nothing twice when the reply to a grow is lost",
    async check({ cloud, see, grow }) {
      await see("a");
      cloud.faults.inject("writes", { kind: "lose-reply" }, 1);
      assert.match(await grow("a", 2, 4), /^(unknown|accepted)$/);
      await see("a", (seen) => seen.target === 4);
      assert.equal(await grow("a", 2, 4), "stale");
      assert.equal(await cloud.target("a"), 4);
    },
  },
  lostReplyStaleRead: {
    behaviour: "writes no other size while a lost reply and a stale read hide an increase",
    async check({ cloud, see, grow }) {
      await see("a");
      await cloud.freezeReads();
      cloud.faults.inject("writes", { kind: "lose-reply" }, 1);
      await grow("a", 2, 5);
      assert.equal(await grow("a", 2, 3), "stale");
      assert.equal(await cloud.target("a"), 5);
    },
  },
  lostRemoveReply: {
    behaviour: "removes nothing twice when the reply to a removal is lost",
    async check({ cloud, see, remove, machines }) {
      await see("a", (seen) => live(seen).length === 2);
      const [victim = "", survivor] = await machines("a");
      cloud.faults.inject("writes", { kind: "lose-reply" }, 1);
      assert.match(await remove("a", [victim]), /^(unknown|accepted)$/);
      await see("a");
      assert.equal(await remove("a", [victim]), "accepted");
      await cloud.settle();
      assert.deepEqual([await cloud.target("a"), await machines("a")], [1, [survivor]]);
    },
  },
  badGroup: {
    behaviour: "shows a broken group with its error, and serves the others",
    async check({ cloud, see, grow }) {
      await cloud.breakGroup("a");
      await see("a", (seen) => seen.error);
      assert.equal((await see("b")).target, 1);
      assert.equal(await grow("b", 1, 2), "accepted");
      assert.equal(await cloud.target("b"), 2);
    },
  },
} satisfies Record<string, Clause>;

/** What only some clouds can do or suffer. */
const OPTIONAL_CLAUSES = {
  passingError: {
    behaviour: "grows within seconds, and once, when the first call meets a server error",
    async check({ cloud, clock, see, grow }) {
      await see("a");
      cloud.faults.inject("writes", { kind: "outage" }, 1);
      const startMs = clock.now();
      assert.equal(await grow("a", 2, 4), "accepted");
      assert.ok(clock.now() - startMs < SCAN_MS);
      await cloud.settle();
      assert.deepEqual([await cloud.target("a"), (await see("a")).target], [4, 4]);
    },
  },
  mixedTypes: {
    behaviour: "names every instance type that a group may launch, and shows one of them",
    async check({ cloud, see }) {
      const types = (await cloud.mixTypes?.("a")) ?? [];
      assert.ok(types.length > 1, "the driver mixes types");
      const { instanceTypes, template } = await see("a");
      assert.deepEqual(instanceTypes?.toSorted(), types.toSorted());
      assert.ok(types.includes(template?.labels[INSTANCE_TYPE_LABEL] ?? ""));
      assert.equal((await see("b")).instanceTypes, undefined);
    },
  },
  severalZones: {
    behaviour: "names every zone in which a group may launch",
    async check({ cloud, see }) {
      const zones = (await cloud.spreadZones?.("a")) ?? [];
      assert.ok(zones.length > 1, "the driver spreads the group");
      const seen = await see("a");
      assert.deepEqual(seen.zones?.toSorted(), zones.toSorted());
      assert.ok(zones.includes(seen.template?.labels[ZONE_LABEL] ?? ""), "the template shows one of them");
      assert.equal((await see("b")).zones, undefined);
    },
  },
  retagged: {
    behaviour: "keeps what was learned from a group's nodes when its bounds and unrelated tags change",
    async check({ cloud, see }) {
      assert.ok(cloud.retag, "the driver edits tags");
      const before = await see("a", (seen) => seen.template);
      await cloud.retag("a", 12);
      const after = await see("a", (seen) => seen.max === 12);
      // The planner takes any other template for a new definition.
      assert.deepEqual(after.template, before.template);
    },
  },
  fallBack: {
    behaviour: "reports a stock-out after which the cloud has lowered the target again, until the next increase",
    async check({ cloud, see, grow }) {
      assert.ok(cloud.fallBack, "the driver lets an increase fall back");
      await see("a");
      await cloud.fallBack("a");
      assert.equal(await grow("a", 2, 4), "accepted");
      await cloud.settle();
      const seen = await see("a", (now) => now.target === 2);
      assert.equal(seen.shortfallFailure?.kind, "capacity");
      assert.deepEqual((await see("a")).shortfallFailure, seen.shortfallFailure, "the next reading has it too");
      assert.equal(await grow("a", 2, 3), "accepted");
      assert.equal((await see("a")).shortfallFailure, undefined);
    },
  },
  revised: {
    behaviour: "marks the machines that predate a change of template and no others, and can replace just those",
    async check({ cloud, see, grow, remove, machines }) {
      assert.ok(cloud.changeTemplate, "the driver changes templates");
      const [before, old] = [await see("a", isFull(2)), await machines("a")];
      assert.deepEqual([typeof before.revision, outdatedIn(before)], ["string", []]);
      await cloud.changeTemplate("a");
      const changed = await see("a", (seen) => outdatedIn(seen).length > 0);
      assert.notEqual(changed.revision, before.revision, "the revision changes no later than the marks");
      assert.deepEqual([outdatedIn(changed), changed.rollingItself], [old, undefined]);
      assert.deepEqual(outdatedIn(await see("b")), []);

      assert.equal(await grow("a", 2, 4), "accepted");
      await cloud.settle();
      const grown = await see("a", (seen) => isFull(4)(seen) && !seen.removalHold);
      assert.deepEqual([outdatedIn(grown), grown.revision], [old, changed.revision]);
      const fresh = (await machines("a")).filter((id) => !old.includes(id));
      assert.equal(await remove("a", old), "accepted");
      await cloud.settle();
      const after = await see("a", (seen) => seen.instances.length === 2);
      assert.deepEqual([await machines("a"), outdatedIn(after), after.revision], [fresh, [], changed.revision]);
    },
  },
  unrevised: {
    behaviour: "marks no machine, and keeps the revision, when the size, a bound or an unrelated tag changes",
    async check({ cloud, see }) {
      const { revision } = await see("a", isFull(2));
      assert.ok(revision);
      await cloud.resize("a", 3);
      await cloud.retag?.("a", 12);
      await cloud.settle();
      const after = await see("a", (seen) => isFull(3)(seen) && (!cloud.retag || seen.max === 12));
      assert.deepEqual([outdatedIn(after), after.revision, after.rollingItself], [[], revision, undefined]);
    },
  },
  rolling: {
    behaviour: "says that the cloud rolls a group itself, no later than it marks a machine",
    async check({ cloud, see }) {
      assert.ok(cloud.startRoll, "the driver starts a roll");
      assert.equal((await see("a")).rollingItself, undefined);
      await cloud.startRoll("a");
      assert.ok((await see("a", (seen) => seen.rollingItself ?? outdatedIn(seen).length > 0)).rollingItself);
      assert.equal((await see("b")).rollingItself, undefined);
    },
  },
} satisfies Record<string, Clause>;

/** The optional clauses of a cloud that tells which template a machine came from. */
export const REVISIONS = ["revised", "unrevised", "rolling"] as const;

/**
 * Declares the tests that every provider passes. `inapplicable` gives, by clause, the reason why this cloud's API
 * cannot be put in that state. `optional` names the further clauses that apply to it.
 */
export function providerContract(
  name: string,
  start: StartDriver,
  inapplicable: Partial<Record<keyof typeof CLAUSES, string>> = {},
  optional: readonly (keyof typeof OPTIONAL_CLAUSES)[] = [],
): void {
  const clauses: Clause[] = [
    ...Object.entries(CLAUSES).flatMap(([key, clause]) => (key in inapplicable ? [] : [clause])),
    ...optional.map((key) => OPTIONAL_CLAUSES[key]),
  ];
  describe(`the provider contract: ${name}`, () => {
    for (const clause of clauses) {
      test(clause.behaviour, { timeout: 4 * PATIENCE_MS }, async () => {
        const clock = new ManualClock();
        const cloud = await start(clause.groups ?? [group("a", 2), group("b", 1)], clock);
        try {
          await clause.check(operate(cloud, clock));
        } finally {
          cloud.provider.close?.();
          await cloud.close();
        }
      });
    }
  });
}

/** The calls a minute of a provider that is scanned every ten seconds while nothing changes, over five warm minutes. */
export async function idleCallsPerMinute(provider: Provider, faults: Faults, clock: ManualClock): Promise<number> {
  const minutes = 5;
  async function scanAWhile(): Promise<number> {
    for (let elapsedMs = 0; elapsedMs < minutes * 60_000; elapsedMs += SCAN_MS) {
      await provider.observe(signal);
      clock.advance(SCAN_MS);
    }
    return faults.count();
  }
  const warm = await scanAWhile();
  return ((await scanAWhile()) - warm) / minutes;
}
