import { type FileHandle, open } from "node:fs/promises";
import { constants, createGzip } from "node:zlib";

/** A gzip file that can be read up to its last `append`, whenever its writer dies. */
export class SegmentFile {
  bytes = 0;
  readonly #file: FileHandle;
  readonly #gzip = createGzip({ flush: constants.Z_SYNC_FLUSH });
  readonly #makeRoom: (bytes: number) => Promise<void>;
  #compressed: Buffer[] = [];

  private constructor(file: FileHandle, makeRoom: (bytes: number) => Promise<void>) {
    this.#file = file;
    this.#makeRoom = makeRoom;
    this.#gzip.on("data", (chunk: Buffer) => this.#compressed.push(chunk));
  }

  /** `makeRoom` is awaited before each write. */
  static async create(path: string, makeRoom: (bytes: number) => Promise<void>): Promise<SegmentFile> {
    return new SegmentFile(await open(path, "ax", 0o640), makeRoom);
  }

  async append(text: string): Promise<void> {
    if (text === "") return;
    await new Promise((resolve) => this.#gzip.write(text, resolve));
    await this.#write();
  }

  /** Adds gzip's checksum, and has the file put on the disk. */
  async finish(): Promise<void> {
    await new Promise((resolve) => this.#gzip.end().once("end", resolve));
    await this.#write();
    await this.#file.datasync();
  }

  async close(): Promise<void> {
    this.#gzip.destroy();
    await this.#file.close();
  }

  async #write(): Promise<void> {
    const bytes = Buffer.concat(this.#compressed);
    this.#compressed = [];
    await this.#makeRoom(bytes.length);
    await this.#file.appendFile(bytes);
    this.bytes += bytes.length;
  }
}
