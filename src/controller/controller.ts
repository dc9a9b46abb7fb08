import { messageOf } from "../model/errors.ts";
import type { Memory } from "../model/memory.ts";
import type { Action, GroupWrite, Plan, Snapshot } from "../model/plan.ts";
import { afterWrite } from "../planner/outcomes.ts";
import { plan } from "../planner/plan.ts";
import { awaitsReading } from "../planner/writes.ts";
import { awaitsCel, loadCel } from "../scheduling/devices/selectors.ts";
import { childOf } from "./alarm.ts";
import { CloudReader } from "./cloud-reader.ts";
import { writeToCloud } from "./cloud-writer.ts";
import { DryRun } from "./dry-run.ts";
import { serveForgetRequests } from "./forget-requests.ts";
import { GroupManager } from "./group-manager.ts";
import { IdlePass } from "./idle.ts";
import { MemoryKeeper } from "./memory-keeper.ts";
import { NodeWorker } from "./node-worker.ts";
import { Nominator } from "./nominator.ts";
import type { ControllerOptions } from "./options.ts";
import { Pacer } from "./pacer.ts";
import type { Shell } from "./shell.ts";

/** The loop: observe, plan, act, report. It decides nothing by itself. */
export class Controller {
  readonly #options: ControllerOptions;
  readonly #pacer: Pacer;
  readonly #cloud: CloudReader;
  readonly #groups: GroupManager;
  readonly #memory: MemoryKeeper;
  readonly #nominator: Nominator;
  readonly #dryRun: DryRun | undefined;
  readonly #idle = new IdlePass();
  readonly #work = new Set<Promise<void>>();
  #expanderAnswers: Snapshot["expanderAnswers"];
  #askingExpander = false;

  constructor(options: ControllerOptions) {
    this.#options = options;
    this.#pacer = new Pacer(options.clock);
    this.#cloud = new CloudReader(options);
    this.#groups = new GroupManager(options);
    this.#memory = new MemoryKeeper(options);
    this.#nominator = new Nominator(options);
    this.#dryRun = options.dryRun ? new DryRun() : undefined;
    options.cluster.onChange((change) => {
      this.#idle.forget();
      this.#pacer.notice(change);
    });
  }

  /** Asks for a pass, as when the settings have changed. */
  wake(): void {
    this.#pacer.promptly();
  }

  /** Runs until the signal aborts. From that moment no call is begun, and the next leader ends what was under way. */
  async run(stop: AbortSignal): Promise<void> {
    const running = childOf(stop);
    const shell = this.#shellOf(running.signal);
    try {
      await this.#loop(shell);
    } catch (error) {
      if (!stop.aborted) throw error;
    } finally {
      running.abort();
      await Promise.all(this.#work);
    }
  }

  #shellOf(signal: AbortSignal): Shell {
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
      remember: (change) => {
        this.#memory.current = change(this.#memory.current);
        this.#pacer.promptly();
      },
    };
  }

  async #loop(shell: Shell): Promise<never> {
    const { signal } = shell;
    const { scanIntervalMs, cluster, observer, clock } = this.#options;
    await this.#memory.load(signal);
    const isEager = (): boolean => awaitsReading(this.#memory.current);
    const onReading = (pressing: boolean): void =>
      pressing || isEager() ? this.#pacer.promptly() : this.#pacer.routinely();
    await this.#groups.start(shell);
    void shell.spawn(() => this.#cloud.run(signal, isEager, onReading));
    void shell.spawn(() => this.#memory.run(signal));
    void shell.spawn(() => this.#nominator.run(signal));
    if (this.#options.keepsMemory) void shell.spawn(() => serveForgetRequests(this.#options, shell));

    const nodes = new NodeWorker(this.#options, shell);
    for (;;) {
      // Each reading of the cloud brings a pass, so this limit is reached only while one hangs.
      await this.#pacer.untilNextPass(2 * scanIntervalMs, signal);
      if (awaitsCel(cluster.state)) await loadCel();
      const startedMs = clock.now();
      const problem = cluster.problem();
      let wakeAtMs = Infinity;
      try {
        if (problem === undefined) wakeAtMs = this.#pass(shell, nodes);
        else observer.happened({ kind: "stalled", source: "cluster", message: problem });
      } catch (error) {
        this.#reportBug(error);
      }
      this.#pacer.passEnded(clock.now() - startedMs, wakeAtMs);
    }
  }

  /** Returns when the next pass is due by time alone. */
  #pass(shell: Shell, nodes: NodeWorker): number {
    const { cluster, provider, clock, observer } = this.#options;
    const { reading } = this.#cloud;
    if (!reading) return Infinity;
    const snapshot: Snapshot = {
      cluster: cluster.state,
      cloud: provider.traits,
      ...reading,
      machineTypes: this.#groups.machineTypes,
      expanderAnswers: this.#expanderAnswers,
    };

    const nowMs = clock.now();
    const [before, settings] = [this.#memory.recall(nowMs), this.#options.settings()];
    const same = this.#idle.reuse(snapshot, before, settings, nowMs);
    if (same) {
      observer.passed(same);
      return same.plan.wakeAtMs;
    }
    const planned = plan(snapshot, before, this.#dryRun?.adjust(settings, nowMs) ?? settings, nowMs);
    const decided = this.#dryRun?.defuse(planned, nowMs) ?? planned;
    const planningMs = clock.now() - nowMs;
    this.#memory.current = decided.memory;
    // Answers are kept only while a further question is all that holds up the purchase.
    const does = (kind: Action["kind"]): boolean => planned.actions.some((action) => action.kind === kind);
    if (does("grow") || !does("ask-expander")) this.#expanderAnswers = undefined;

    nodes.keepOnly(decided);
    this.#act(shell, nodes, decided);
    this.#reportRemovals(before, decided, nowMs);
    const withheld = this.#dryRun && planned.actions;
    const pass = { snapshot, settings, plan: decided, nowMs, planningMs, withheld };
    this.#idle.keep(pass, before);
    observer.passed(pass);
    return decided.wakeAtMs;
  }

  #act(shell: Shell, nodes: NodeWorker, decided: Plan): void {
    let saved: Promise<void> | undefined;
    const start = (action: Action): unknown => {
      switch (action.kind) {
        case "grow":
        case "trim":
        case "remove":
          saved ??= shell.spawn(() => this.#memory.saveFirst(shell.signal));
          return shell.spawn(() => this.#write(shell, action, saved, this.#longestStuckSinceMs(decided, action)));
        case "drain":
        case "fence":
        case "release":
        case "mark-candidate":
          return nodes.take(action);
        case "ask-expander":
          return this.#askingExpander || shell.spawn(() => this.#askExpander(action, shell.signal));
        case "create-group":
        case "delete-group":
          saved ??= shell.spawn(() => this.#memory.saveFirst(shell.signal));
          return shell.spawn(async () => {
            await saved;
            await this.#groups.perform(action, shell);
            this.#cloud.readSoon();
          });
      }
    };
    decided.actions.forEach(start);
    this.#nominator.want(decided.nominations);
  }

  async #write(
    shell: Shell,
    write: GroupWrite,
    saved: Promise<void> | undefined,
    stuckSinceMs: number | undefined,
  ): Promise<void> {
    const { provider, clock, observer, settings } = this.#options;
    await saved;
    const outcome = await writeToCloud(provider, write, shell.signal);
    const nowMs = clock.now();
    shell.remember((memory) => afterWrite(memory, write, outcome, settings(), nowMs));
    this.#cloud.readSoon();
    observer.happened({ kind: "wrote-group", write, outcome, reactionMs: stuckSinceMs && nowMs - stuckSinceMs });
  }

  #longestStuckSinceMs({ pods }: Plan, write: GroupWrite): number | undefined {
    const boughtFor = pods.find(
      ({ reason }) => write.kind === "grow" && reason.kind === "buying" && reason.group === write.group,
    );
    return boughtFor?.pods.reduce((earliest, pod) => Math.min(earliest, this.#pacer.stuckSinceMs(pod)), Infinity);
  }

  async #askExpander(
    { question, options }: Extract<Action, { kind: "ask-expander" }>,
    signal: AbortSignal,
  ): Promise<void> {
    this.#askingExpander = true;
    try {
      const answer = (await this.#options.expander?.bestOptions(options, signal)) ?? options.map(({ group }) => group);
      this.#expanderAnswers = { ...this.#expanderAnswers, [question]: answer };
      this.#pacer.promptly();
    } finally {
      this.#askingExpander = false;
    }
  }

  /** A removal is over when a plan no longer has it, whether its call was answered or only seen to have landed. */
  #reportRemovals(before: Memory, { memory, nodes }: Plan, nowMs: number): void {
    for (const [node, { phase, group, cause, startedMs }] of before.removals) {
      const gone = (nodes.get(node)?.state ?? "deleting") === "deleting";
      if (phase !== "drained" || memory.removals.has(node) || !gone) continue;
      this.#options.observer.happened({ kind: "node-removed", node, group, cause, tookMs: nowMs - startedMs });
    }
  }

  #reportBug(error: unknown): void {
    const message = (error instanceof Error && error.stack) || messageOf(error);
    this.#options.observer.happened({ kind: "stalled", source: "internal", message });
  }
}
