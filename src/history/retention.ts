import { rm } from "node:fs/promises";
import { listSegments, type Segment } from "./segments.ts";

/** The share of the history that is given up when the volume is full before the cap is reached. */
const SHARE_FREED = 1 / 8;

const sizeOf = (segments: readonly Segment[]): number => segments.reduce((total, { bytes }) => total + bytes, 0);

/** Keeps a directory's segments under a cap, by deleting the oldest. */
export class Retention {
  readonly #directory: string;
  readonly #maxBytes: number;
  /** Infinity makes the next write count the files, which other processes may have added to. */
  #usedBytes = Infinity;
  /** How much must still be written before a full volume may cost more of the history. */
  #owedBytes = 0;

  constructor(directory: string, maxBytes: number) {
    this.#directory = directory;
    this.#maxBytes = maxBytes;
  }

  recount(): void {
    this.#usedBytes = Infinity;
  }

  /** Throws when the segment at `openPath` would cross the cap by itself. */
  async makeRoom(bytes: number, openPath: string): Promise<void> {
    if (this.#usedBytes + bytes > this.#maxBytes)
      await this.#shrink(await listSegments(this.#directory), this.#maxBytes - bytes, openPath);
    if (this.#usedBytes + bytes > this.#maxBytes)
      throw new Error("--history-max-size is too small for the state of this cluster");
    this.#usedBytes += bytes;
  }

  wrote(bytes: number): void {
    this.#owedBytes -= bytes;
  }

  /** If something else takes the room that this frees, the rest of the history is kept. */
  async afterFullVolume(): Promise<void> {
    if (this.#owedBytes > 0) return;
    const segments = await listSegments(this.#directory);
    await this.#shrink(segments, sizeOf(segments) * (1 - SHARE_FREED));
    this.#owedBytes = (sizeOf(segments) - this.#usedBytes) / 2;
  }

  async #shrink(segments: readonly Segment[], mostBytes: number, openPath?: string): Promise<void> {
    this.#usedBytes = sizeOf(segments);
    for (const { path, bytes } of segments) {
      if (this.#usedBytes <= mostBytes || path === openPath) continue;
      await rm(path, { force: true });
      this.#usedBytes -= bytes;
    }
  }
}
