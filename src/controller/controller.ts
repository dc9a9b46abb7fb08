import { messageOf } from "../model/errors.ts";
import type { CloudReading } from "../model/inputs.ts";
import type { Action, GroupWrite, Plan, Snapshot } from "../model/plan.ts";
import { resolvePods } from "../model/pod-keys.ts";
import type { StoredState } from "../model/stored-state.ts";
import { applyOutcome } from "../planner/outcomes.ts";
import { plan } from "../planner/plan.ts";
import { awaitsReading } from "../planner/state/writes.ts";
import { awaitsCel, loadCel } from "../scheduling/devices/selectors.ts";
import { Arrivals } from "./arrivals.ts";
import { CloudReader, isPressing, unlessOverdue } from "./cloud-reader.ts";
import { writeToCloud } from "./cloud-writer.ts";
import { Debouncer } from "./debouncer.ts";
import { DryRun } from "./dry-run.ts";
import { serveForgetRequests } from "./forget-requests.ts";
import { Gatekeeper } from "./gatekeeper.ts";
import { GroupManager } from "./group-manager.ts";
import { IdlePass } from "./idle.ts";
import { Inbox, type Input } from "./inbox.ts";
import { NodeWorker } from "./node-worker.ts";
import { Nominator } from "./nominator.ts";
import type { ControllerOptions } from "./options.ts";
import { StateStore } from "./state-store.ts";
import { Steerer } from "./steerer.ts";
import type { TaskRunner } from "./task-runner.ts";
import { childOf } from "./wakeup.ts";

/** The loop: observe, plan, act, report. It decides nothing by itself. */
export class Controller {
  readonly #options: ControllerOptions;
  readonly #debouncer: Debouncer;
  readonly #cloud: CloudReader;
  readonly #groups: GroupManager;
  readonly #stored: StateStore;
  readonly #nominator: Nominator;
  readonly #steerer: Steerer;
  readonly #gatekeeper: Gatekeeper;
  readonly #arrivals = new Arrivals();
  readonly #dryRun: DryRun | undefined;
  readonly #idle = new IdlePass();
  readonly #work = new Set<Promise<void>>();
  readonly #inbox: Inbox;
  #reading: CloudReading | undefined;
  #machineTypes: Snapshot["machineTypes"];
  #expanderAnswers: Snapshot["expanderAnswers"];
  #askingExpander = false;

  constructor(options: ControllerOptions) {
    this.#options = options;
    this.#debouncer = new Debouncer(options.clock);
    this.#cloud = new CloudReader(options);
    this.#groups = new GroupManager(options);
    this.#stored = new StateStore(options);
    this.#nominator = new Nominator(options);
    this.#steerer = new Steerer(options);
    this.#gatekeeper = new Gatekeeper(options, this.#nominator);
    this.#dryRun = options.dryRun ? new DryRun() : undefined;
    this.#inbox = new Inbox(options.clock, (input, atMs) => this.#receive(input, atMs));
    options.cluster.onChange((change) => this.#inbox.send({ kind: "cluster-changed", change }));
  }

  /** Asks for a pass, as when the settings have changed. */
  wake(): void {
    this.#debouncer.promptly();
  }

  /** Runs until the signal aborts. From that moment no call is begun, and the next leader ends what was under way. */
  async run(stop: AbortSignal): Promise<void> {
    const running = childOf(stop);
    const tasks = this.#taskRunnerOf(running.signal);
    try {
      await this.#loop(tasks);
    } catch (error) {
      if (!stop.aborted) throw error;
    } finally {
      running.abort();
      await Promise.all(this.#work);
    }
  }

  /** Takes in one input, and asks for a pass as soon as it calls for one. */
  #receive(input: Input, atMs: number): void {
    switch (input.kind) {
      case "cluster-changed":
        this.#idle.forget();
        this.#arrivals.notice(input.change, atMs);
        if (input.change.kind === "nodes" && this.#gatekeeper.isWaiting) this.#debouncer.promptly();
        return this.#debouncer.notice(input.change);
      case "cloud-read": {
        const pressing = isPressing(this.#reading, input.reading) || awaitsReading(this.#stored.current);
        this.#reading = input.reading;
        return pressing ? this.#debouncer.promptly() : this.#debouncer.routinely();
      }
      case "machine-types-listed":
        this.#machineTypes = input.machineTypes;
        return;
      case "expander-answered":
        this.#expanderAnswers = { ...this.#expanderAnswers, [input.question]: input.groups };
        return this.#debouncer.promptly();
      default: {
        const context = { cluster: this.#options.cluster.state, settings: this.#options.settings(), atMs };
        this.#stored.current = applyOutcome(this.#stored.current, input, context);
        return this.#debouncer.promptly();
      }
    }
  }

  #taskRunnerOf(signal: AbortSignal): TaskRunner {
    return {
      signal,
      spawn: (work) => {
        // The pause lets the lease's timer fire first, in case a long plan has outlasted it.
        const done: Promise<void> = this.#options.clock
          .sleep(0, signal)
          .then(work)
          .then(() => undefined)
          .catch((error: unknown) => (signal.aborted ? undefined : this.#reportBug(error)))
          .finally(() => this.#work.delete(done));
        this.#work.add(done);
        return done;
      },
      send: (input) => this.#inbox.send(input),
    };
  }

  async #loop(tasks: TaskRunner): Promise<never> {
    const { signal } = tasks;
    const { scanIntervalMs, cluster, observer, clock } = this.#options;
    if (!this.#dryRun) void tasks.spawn(() => this.#gatekeeper.run(tasks));
    await this.#stored.load(signal);
    const isEager = (): boolean => awaitsReading(this.#stored.current);
    const knownGroups = (): string[] => [...this.#stored.current.groups.keys()];
    await this.#groups.start(tasks);
    void tasks.spawn(() => this.#cloud.run(tasks, isEager));
    void tasks.spawn(() => this.#stored.run(signal));
    void tasks.spawn(() => this.#nominator.run(tasks));
    void tasks.spawn(() => this.#steerer.run(signal));
    if (this.#options.storesState) void tasks.spawn(() => serveForgetRequests(this.#options, tasks, knownGroups));

    const nodes = new NodeWorker(this.#options, tasks);
    for (;;) {
      // Each reading of the cloud brings a pass, so this limit is reached only while one hangs.
      await this.#debouncer.untilNextPass(2 * scanIntervalMs, signal);
      if (this.#options.beforePass) await this.#options.beforePass(signal);
      if (awaitsCel(cluster.state)) await loadCel();
      const startedMs = clock.now();
      const problem = cluster.problem();
      let wakeAtMs = Infinity;
      this.#inbox.hold();
      try {
        if (problem === undefined) wakeAtMs = this.#pass(tasks, nodes);
        else observer.happened({ kind: "stalled", source: "cluster", message: problem });
      } catch (error) {
        this.#reportBug(error);
      }
      this.#debouncer.passEnded(clock.now() - startedMs, wakeAtMs);
      this.#inbox.release();
    }
  }

  /** Returns when the next pass is due by time alone. */
  #pass(tasks: TaskRunner, nodes: NodeWorker): number {
    const { cluster, provider, clock, observer, scanIntervalMs } = this.#options;
    if (!this.#reading) return Infinity;
    const snapshot: Snapshot = {
      cluster: cluster.state,
      cloud: provider.traits,
      ...unlessOverdue(this.#reading, scanIntervalMs, clock.now()),
      // An answer is for pods that have been gathered already, and is dropped unless it is used at once.
      gathersUntilMs: this.#expanderAnswers ? undefined : this.#arrivals.advance(clock.now()),
      machineTypes: this.#machineTypes,
      expanderAnswers: this.#expanderAnswers,
    };

    const nowMs = clock.now();
    const [before, settings] = [this.#stored.recall(nowMs), this.#options.settings()];
    const same = this.#idle.reuse(snapshot, before, settings, nowMs);
    if (same) {
      observer.passed(same);
      return same.plan.wakeAtMs;
    }
    const keyed = plan(snapshot, before, this.#dryRun?.adjust(settings, nowMs) ?? settings, nowMs);
    const planned = resolvePods(keyed, snapshot.cluster);
    const decided = this.#dryRun?.stripActions(planned, nowMs) ?? planned;
    const planningMs = clock.now() - nowMs;
    this.#stored.current = decided.stored;
    // Answers are kept only while a further question is all that holds up the purchase.
    const does = (kind: Action["kind"]): boolean => planned.actions.some((action) => action.kind === kind);
    if (does("grow") || !does("ask-expander")) this.#expanderAnswers = undefined;

    nodes.keepOnly(decided);
    this.#act(tasks, nodes, decided);
    this.#reportRemovals(before, decided, nowMs);
    const withheld = this.#dryRun && planned.actions;
    const pass = { snapshot, settings, plan: decided, nowMs, planningMs, withheld };
    this.#idle.keep(pass, before);
    observer.passed(pass);
    return decided.wakeAtMs;
  }

  #act(tasks: TaskRunner, nodes: NodeWorker, decided: Plan): void {
    let saved: Promise<void> | undefined;
    let savedForRemoval: Promise<void> | undefined;
    const start = (action: Action): unknown => {
      switch (action.kind) {
        case "grow":
        case "trim":
          saved ??= tasks.spawn(() => this.#stored.saveFirst(tasks.signal));
          return tasks.spawn(() => this.#write(tasks, action, saved, this.#longestStuckSinceMs(decided, action)));
        case "remove":
          savedForRemoval ??= tasks.spawn(() => this.#stored.saveBeforeRemoval(tasks.signal));
          return tasks.spawn(() => this.#write(tasks, action, savedForRemoval, undefined));
        case "drain":
        case "fence":
        case "release":
        case "mark-candidate":
          return nodes.take(action);
        case "ask-expander":
          return this.#askingExpander || tasks.spawn(() => this.#askExpander(action, tasks.signal));
        case "create-group":
        case "delete-group":
          saved ??= tasks.spawn(() => this.#stored.saveFirst(tasks.signal));
          return tasks.spawn(async () => {
            await saved;
            await this.#groups.perform(action, tasks);
            this.#cloud.readSoon();
          });
      }
    };
    decided.actions.forEach(start);
    this.#nominator.want(decided.nominations);
    this.#gatekeeper.want(decided.gates);
    this.#steerer.want(decided.steering);
  }

  async #write(
    tasks: TaskRunner,
    write: GroupWrite,
    saved: Promise<void> | undefined,
    stuckSinceMs: number | undefined,
  ): Promise<void> {
    const { provider, clock, observer } = this.#options;
    await saved;
    const outcome = await writeToCloud(provider, write, tasks.signal);
    const nowMs = clock.now();
    if (write.kind === "grow" && outcome.kind === "accepted") this.#arrivals.noteScaleUp(nowMs);
    tasks.send({ kind: "group-written", write, outcome });
    this.#cloud.readSoon();
    observer.happened({ kind: "wrote-group", write, outcome, reactionMs: stuckSinceMs && nowMs - stuckSinceMs });
  }

  #longestStuckSinceMs({ pods }: Plan, write: GroupWrite): number | undefined {
    const boughtFor = pods.find(
      ({ reason }) => write.kind === "grow" && reason.kind === "buying" && reason.group === write.group,
    );
    return boughtFor?.pods.reduce((earliest, pod) => Math.min(earliest, this.#debouncer.stuckSinceMs(pod)), Infinity);
  }

  async #askExpander(
    { question, options }: Extract<Action, { kind: "ask-expander" }>,
    signal: AbortSignal,
  ): Promise<void> {
    this.#askingExpander = true;
    try {
      const answer = (await this.#options.expander?.bestOptions(options, signal)) ?? options.map(({ group }) => group);
      this.#inbox.send({ kind: "expander-answered", question, groups: answer });
    } finally {
      this.#askingExpander = false;
    }
  }

  /** A removal is over when a plan no longer has it, whether its call was answered or only seen to have landed. */
  #reportRemovals(before: StoredState, { stored, nodes }: Plan, nowMs: number): void {
    for (const [node, { phase, group, cause, startedMs }] of before.removals) {
      const gone = (nodes.get(node)?.state ?? "deleting") === "deleting";
      if (phase !== "drained" || stored.removals.has(node) || !gone) continue;
      this.#options.observer.happened({ kind: "node-removed", node, group, cause, tookMs: nowMs - startedMs });
    }
  }

  #reportBug(error: unknown): void {
    const message = (error instanceof Error && error.stack) || messageOf(error);
    this.#options.observer.happened({ kind: "stalled", source: "internal", message });
  }
}
