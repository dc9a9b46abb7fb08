import { answerNode, showNode } from "../../inspect/explain-node.ts";
import { answerPod, showPod } from "../../inspect/explain-pod.ts";
import { overviewOf, showOverview } from "../../inspect/overview.ts";
import { planFor, type Situation } from "../../inspect/situation.ts";
import { InputError } from "../../model/errors.ts";
import { loadSituation } from "../inspection/load.ts";
import { OUTPUT_OPTION, parseCommand } from "../inspection/options.ts";
import { type Answer, print, withProgress } from "../inspection/terminal.ts";

const COMMAND = {
  usage: "bellows explain [pod/NAMESPACE/NAME | node/NAME] [options]",
  about: "Says why a pod waits or a node stays, and what would change that. With neither, it lists all that is stuck.",
  options: OUTPUT_OPTION,
  mostWords: 2,
};

type Subject = { readonly kind: "pod" | "node"; readonly name: string } | undefined;

/** As kubectl takes it: `node/a`, `node a`, `nodes/a` or `no/a`. */
function subjectOf(words: readonly string[]): Subject {
  if (words.length === 0) return undefined;
  const [, pod, name] = /^(?:(po|pods?)|no|nodes?)\/(.+)$/is.exec(words.join("/")) ?? [];
  if (name === undefined) throw new InputError(`"${words.join(" ")}" is neither pod/NAMESPACE/NAME nor node/NAME`);
  return { kind: pod ? "pod" : "node", name };
}

function answer(situation: Situation, subject: Subject): Answer {
  const { origin, nowMs } = situation;
  const plan = planFor(situation);
  if (subject?.kind === "pod") {
    const value = answerPod(situation, plan, subject.name);
    return { value, origin, show: (page) => showPod(page, value) };
  }
  if (subject?.kind === "node") {
    const value = answerNode(situation, plan, subject.name);
    return { value, origin, show: (page) => showNode(page, value) };
  }
  const value = overviewOf(plan, nowMs);
  return { value, origin, show: (page) => showOverview(page, value) };
}

export async function run(args: string[]): Promise<number> {
  const flags = parseCommand(COMMAND, args);
  if (!flags) return 0;
  const subject = subjectOf(flags.words);
  print(flags.output, await withProgress(async (progress) => answer(await loadSituation(flags, progress), subject)));
  return 0;
}
