import { answerNode, showNode } from "../../inspect/explain-node.ts";
import { answerPod, showPod } from "../../inspect/explain-pod.ts";
import { answerWorkload, showWorkload } from "../../inspect/explain-workload.ts";
import { overviewOf, showOverview } from "../../inspect/overview.ts";
import { planFor, type Situation } from "../../inspect/situation.ts";
import { findSubject, type Reference, referencesIn, type Scope } from "../../inspect/subject.ts";
import type { Page } from "../../inspect/views/page.ts";
import { InputError } from "../../model/errors.ts";
import type { Plan } from "../../model/plan.ts";
import { readSource, scopeOf, situationOf } from "../inspection/load.ts";
import { namespaceOptions, OUTPUT_OPTION, parseCommand } from "../inspection/options.ts";
import { answerFromHistory, asksForStories, STORY_OPTIONS, withLatestDecisions } from "../inspection/stories.ts";
import { type Answer, print, withProgress } from "../inspection/terminal.ts";

export const COMMAND = {
  usage: "bellows explain [KIND/NAME... | KIND NAME...] [-n NAMESPACE] [options]",
  about:
    "Says why a pod waits or a node stays, and what would change that. With no name, it lists all that is stuck.\n" +
    "Things are named as in kubectl: pod/web-1, no/a, deploy web. A name may also be NAMESPACE/NAME.",
  options: { ...namespaceOptions("Look only in this namespace."), ...STORY_OPTIONS, ...OUTPUT_OPTION },
  mostWords: Infinity,
};

type Part = Omit<Answer, "origin">;

const partOf = <Value extends object>(value: Value, show: (page: Page, value: Value) => void): Part => ({
  value,
  show: (page) => show(page, value),
});

function answerAll(situation: Situation, plan: Plan, kind: string | undefined, { only }: Scope): Part {
  if (kind !== undefined && kind !== "Pod" && kind !== "Node")
    throw new InputError(`name the ${kind.toLowerCase()}, as in ${kind.toLowerCase()}/NAME`);
  if (only !== undefined && kind !== "Node") return answerOne(situation, plan, { kind: "Namespace", name: only }, {});
  return partOf(overviewOf(plan, situation.nowMs, situation.snapshot.cluster), showOverview);
}

function answerOne(situation: Situation, plan: Plan, reference: Reference, scope: Scope): Part {
  if (reference.name === undefined) return answerAll(situation, plan, reference.kind, scope);
  const subject = findSubject(situation.snapshot.cluster, reference, scope);
  if (subject.kind === "Node") return partOf(answerNode(situation, plan, subject.name), showNode);
  if (subject.kind === "Pod")
    return partOf(answerPod(situation, plan, `${subject.namespace}/${subject.name}`), showPod);
  return partOf(answerWorkload(situation, plan, subject), showWorkload);
}

/** As in kubectl, the JSON of several is a list under `items`. */
const joined = (parts: readonly Part[]): Part => ({
  value: (parts.length === 1 && parts[0]?.value) || { items: parts.map(({ value }) => value) },
  show(page) {
    for (const { show } of parts) show(page);
  },
});

export async function run(args: string[]): Promise<number> {
  const flags = parseCommand(COMMAND, args);
  if (!flags) return 0;
  const [first = {}, ...others] = referencesIn(flags.words);
  const answer = await withProgress(async (progress): Promise<Answer> => {
    if (asksForStories(flags)) {
      const parts: Part[] = [];
      for (const reference of [first, ...others]) parts.push(await answerFromHistory(flags, reference, progress));
      return { ...joined(parts), origin: undefined };
    }
    const source = await readSource(flags, progress);
    const [situation, scope] = [await situationOf(flags, source), await scopeOf(flags, source)];
    const plan = planFor(situation);
    const sighting = "status" in source ? source : undefined;
    const partFor = (reference: Reference): Part =>
      withLatestDecisions(sighting, reference, scope.only, () => answerOne(situation, plan, reference, scope));
    return { ...joined([first, ...others].map(partFor)), origin: situation.origin };
  });
  print(flags.output, answer);
  return 0;
}
