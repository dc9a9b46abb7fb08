import { withManifests } from "../../inspect/additions.ts";
import { outlookOf, showOutlook } from "../../inspect/outlook.ts";
import { own } from "../flags/flag.ts";
import { repeated, string } from "../flags/types.ts";
import { readSource, scopeOf, situationOf } from "../inspection/load.ts";
import { namespaceOptions, OUTPUT_OPTION, parseCommand } from "../inspection/options.ts";
import { type Answer, print, withProgress } from "../inspection/terminal.ts";
import { WHAT_IF_OPTIONS } from "../what-if/options.ts";
import { withWhatIf } from "../what-if/terms.ts";

export const COMMAND = {
  usage: "bellows plan [--add FILE] [--consolidate] [options]",
  about: "Shows what Bellows would buy and remove now, and the bill that the cluster would settle at.",
  options: {
    add: own(repeated(string), "", "Plan as if these manifests (- for standard input) had been applied."),
    ...namespaceOptions("The namespace of the manifests that name none."),
    ...OUTPUT_OPTION,
    ...WHAT_IF_OPTIONS,
  },
};

export async function run(args: string[]): Promise<number> {
  const flags = parseCommand(COMMAND, args);
  if (!flags) return 0;
  const answer = await withProgress(async (progress): Promise<Answer> => {
    const adds = flags.add.length > 0;
    const source = await readSource(flags, progress, adds);
    const before = await withWhatIf(flags, await situationOf(flags, source));
    const { only, preferred } = await scopeOf(flags, source);
    const { situation, additions } = adds
      ? await withManifests(before, flags.add, progress, only ?? preferred)
      : { situation: before, additions: [] };
    const value = outlookOf(situation, { additions, before }, progress);
    return { value, origin: situation.origin, show: (page) => showOutlook(page, value) };
  });
  print(flags.output, answer);
  return 0;
}
