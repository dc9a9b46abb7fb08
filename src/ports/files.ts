import { createReadStream } from "node:fs";
import { InputError, messageOf } from "../model/errors.ts";
import { MIB } from "../model/quantity.ts";
import { decodeText } from "../model/text.ts";

/** Reads a file that a user wrote. `what` names it in errors, such as "--cloud-config". */
export async function readUserFile(what: string, path: string, limitBytes = MIB): Promise<string> {
  return decodeText(await readUserBytes(what, path, limitBytes));
}

export async function readUserBytes(what: string, path: string, limitBytes = MIB): Promise<Buffer> {
  let bytes: Buffer;
  try {
    // One byte past the limit is enough to tell, also for a pipe, which has no size.
    bytes = Buffer.concat(await createReadStream(path, { end: limitBytes }).toArray());
  } catch (error) {
    throw new InputError(`${what}: cannot read ${path}: ${messageOf(error)}`);
  }
  if (bytes.length > limitBytes) throw new InputError(`${what}: ${path} is over the limit of ${limitBytes / MIB} MiB`);
  return bytes;
}
