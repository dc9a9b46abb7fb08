import { createWriteStream } from "node:fs";
import { rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { snapshotLines } from "../../inspect/snapshot-file.ts";
import { printable } from "../../inspect/views/page.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import { counted } from "../../report/wording/phrases.ts";
import { readSource, situationOf } from "../inspection/load.ts";
import { parseCommand } from "../inspection/options.ts";
import { withProgress } from "../inspection/terminal.ts";
import { VERSION } from "../version.ts";

export const COMMAND = {
  usage: "bellows snapshot [FILE] [options]",
  about:
    "Saves all that a plan depends on to a new FILE, or to standard output, for plan and explain to read with --from.\n" +
    "It holds names and labels, and no environment values, commands, images or secrets.",
  options: {},
  mostWords: 1,
};

async function save(lines: Iterable<string>, path: string): Promise<void> {
  try {
    await pipeline(lines, path === "-" ? process.stdout : createWriteStream(path, { flags: "wx" }), {
      end: path !== "-",
    });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "EPIPE") return;
    // A snapshot is of a moment that will not come again, so none is replaced.
    if (code === "EEXIST") throw new InputError(`${path} exists already; choose another name`);
    if (path !== "-") await rm(path, { force: true }).catch(() => undefined);
    throw new InputError(`cannot write ${path}: ${messageOf(error)}`);
  }
}

export async function run(args: string[]): Promise<number> {
  const flags = parseCommand(COMMAND, args);
  if (!flags) return 0;
  const [path = "-"] = flags.words;
  if (flags.words.length === 0 && process.stdout.isTTY) throw new InputError(`name a file: ${COMMAND.usage}`);
  const situation = await withProgress(async (progress) => situationOf(flags, await readSource(flags, progress, true)));
  await save(snapshotLines(situation, VERSION), path);

  const { cluster, groups } = situation.snapshot;
  const [nodes, pods] = [counted(cluster.all("nodes").size, "node"), counted(cluster.all("pods").size, "pod")];
  const summary = `Saved ${nodes}, ${pods} and ${counted(groups.length, "group")}. It shows their names and labels.`;
  for (const line of [summary, ...situation.origin.notes]) process.stderr.write(`${printable(line)}\n`);
  return 0;
}
