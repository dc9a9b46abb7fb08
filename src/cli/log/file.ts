import { closeSync, fstatSync, openSync, renameSync, writeSync } from "node:fs";
import { InputError, messageOf } from "../../model/errors.ts";

export interface LogFileOptions {
  /** The flag that named it. */
  readonly flag: string;
  readonly path: string;
  readonly limitBytes: number;
  /** The text that opens a new file. */
  readonly banner: () => string;
  /** Takes the lines that cannot be written, as on a full disk. */
  readonly fallback: (text: string) => void;
}

/** A file that is appended to. When it is full it becomes NAME.1, in place of the one before. */
export class LogFile {
  readonly #options: LogFileOptions;
  #descriptor: number;
  #bytes = 0;

  constructor(options: LogFileOptions) {
    this.#options = options;
    try {
      this.#descriptor = this.#open();
    } catch (error) {
      throw new InputError(`${options.flag}: cannot write ${options.path}: ${messageOf(error)}`);
    }
  }

  write(text: string): void {
    try {
      if (this.#bytes + Buffer.byteLength(text) > this.#options.limitBytes) this.#rotate();
      this.#bytes += writeSync(this.#descriptor, text);
    } catch {
      this.#options.fallback(text);
    }
  }

  #open(): number {
    const descriptor = openSync(this.#options.path, "a");
    this.#bytes = fstatSync(descriptor).size || writeSync(descriptor, this.#options.banner());
    return descriptor;
  }

  #rotate(): void {
    const full = this.#descriptor;
    // A device such as /dev/stdout never fills, and must keep its name.
    if (!fstatSync(full).isFile()) return;
    renameSync(this.#options.path, `${this.#options.path}.1`);
    this.#descriptor = this.#open();
    closeSync(full);
  }
}
