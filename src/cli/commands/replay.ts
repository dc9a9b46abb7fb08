import { writeFile } from "node:fs/promises";
import { InputError, messageOf } from "../../model/errors.ts";
import { compare } from "../../replay/comparison.ts";
import { effortFor } from "../../replay/play/pace.ts";
import { replayOften } from "../../replay/replay.ts";
import { htmlOf } from "../../replay/views/html.ts";
import { showComparison } from "../../replay/views/text.ts";
import { span } from "../../report/wording/phrases.ts";
import { own } from "../flags/flag.ts";
import { string } from "../flags/types.ts";
import { OUTPUT_OPTION, parseCommand } from "../inspection/options.ts";
import { print, withProgress } from "../inspection/terminal.ts";
import { WHAT_IF_OPTIONS } from "../what-if/options.ts";
import {
  bar,
  changesIn,
  chosenEffortOf,
  HISTORY_OPTIONS,
  loadRecording,
  termsOfRecording,
} from "../what-if/recording.ts";

export const COMMAND = {
  usage: "bellows replay DIR [--html FILE] [options]",
  about: "Plays the demand that --history-dir recorded in DIR through Bellows, and sets its bill beside the real one.",
  options: {
    html: own(string, "", "Also write the result, with charts, to this file."),
    ...OUTPUT_OPTION,
    ...HISTORY_OPTIONS,
    ...WHAT_IF_OPTIONS,
  },
  mostWords: 1,
};

export async function run(args: string[]): Promise<number> {
  const flags = parseCommand(COMMAND, args);
  if (!flags) return 0;
  const directory = flags.words[0] ?? flags["history-dir"];
  if (!directory) throw new InputError(`name the directory of the history. Usage: ${COMMAND.usage}`);
  const value = await withProgress(async (progress) => {
    const recording = await loadRecording(directory, flags, progress);
    const terms = await termsOfRecording(flags, recording);
    const { stepMs, runs } = effortFor(recording, chosenEffortOf(flags));
    const replays = await replayOften(recording, terms.scenario, {
      stepMs,
      seed: 1,
      runs,
      progress: (share) => progress(() => bar("Replaying", share)),
    });
    const stepped = stepMs > 0 ? [`The demand was played in steps of ${span(stepMs)}; --step sets finer ones.`] : [];
    return compare(recording, replays, { changes: changesIn(args, terms), notes: [...stepped, ...recording.notes] });
  });
  // Printed first, so that a file that cannot be written loses nothing.
  print(flags.output, { value, origin: undefined, show: (page) => showComparison(page, value) });
  if (flags.html) {
    await writeFile(flags.html, htmlOf(value)).catch((error: unknown) => {
      throw new InputError(`--html: cannot write ${flags.html}: ${messageOf(error)}`);
    });
  }
  return 0;
}
