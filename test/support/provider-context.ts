import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Clock } from "../../src/ports/clock.ts";
import type { Log } from "../../src/ports/log.ts";
import type { ProviderContext, ProviderFlags } from "../../src/providers/context.ts";
import { temporaryFolder } from "./processes.ts";

/** A clock that moves only when told to. It starts at the real time, so that tokens and signatures hold. */
export class ManualClock implements Clock {
  #nowMs = Date.now();
  #skipping = 0;
  readonly #sleepers = new Set<{ untilMs: number; wake: () => void }>();

  now(): number {
    return this.#nowMs;
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((wake, reject) => {
      signal?.throwIfAborted();
      signal?.addEventListener("abort", () => reject(signal.reason), { once: true });
      this.#sleepers.add({ untilMs: this.#nowMs + ms, wake });
      if (this.#skipping > 0) this.advance(ms);
    });
  }

  advance(ms: number): void {
    this.#nowMs += ms;
    for (const sleeper of this.#sleepers) {
      if (sleeper.untilMs <= this.#nowMs && this.#sleepers.delete(sleeper)) sleeper.wake();
    }
  }

  /** Runs `work`, and jumps over each sleep that begins meanwhile. */
  async skipSleeps<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#skipping++;
    try {
      return await work();
    } finally {
      this.#skipping--;
    }
  }
}

/** A log that keeps its messages, as "warn: text". */
export function recordingLog(): Log & { lines: string[] } {
  const lines: string[] = [];
  const at = (level: string) => (message: string) => void lines.push(`${level}: ${message}`);
  return { lines, debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
}

let scratchFolder: string | undefined;

/** Writes a file that goes when the process ends, and returns its path. */
export function scratchFile(name: string, content: string | Uint8Array): string {
  scratchFolder ??= temporaryFolder("provider").dir;
  writeFileSync(join(scratchFolder, name), content);
  return join(scratchFolder, name);
}

type ContextParts = Partial<Omit<ProviderContext, "flags">> & { flags?: Partial<ProviderFlags> };

/** A context with default flags, an empty environment and no cluster. */
export function providerContext({ flags, ...rest }: ContextParts = {}): ProviderContext {
  return {
    flags: {
      cloudProvider: "",
      cloudConfig: "",
      clusterName: "",
      nodes: [],
      nodeGroupAutoDiscovery: [],
      regional: false,
      awsUseStaticInstanceList: false,
      awsInterruptionQueue: "",
      dryRun: false,
      clusterapiCloudConfigAuthoritative: false,
      nodeAutoprovisioningEnabled: false,
      userAgent: "bellows-test",
      ...flags,
    },
    env: {},
    kube: { protobuf: false, userAgent: "bellows-test" },
    groupDefaults: {
      utilizationThreshold: 0.5,
      gpuUtilizationThreshold: 0.5,
      unneededMs: 600_000,
      unreadyMs: 1_200_000,
      provisionMs: 900_000,
      startupMs: 900_000,
      ignoreDaemonSetsUtilization: false,
      zeroOrMax: false,
    },
    nodes: () => new Map(),
    clock: new ManualClock(),
    log: recordingLog(),
    recordCall() {},
    ...rest,
  };
}
