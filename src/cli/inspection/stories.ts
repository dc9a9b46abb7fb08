/** The part of `explain` that tells of the past. */
import type { Subject } from "../../history/story/story.ts";
import type { Progress, Sighting } from "../../inspect/situation.ts";
import { showStory, storyAtAddress, storyInDirectory, storyInStatus, type ToldStory } from "../../inspect/story.ts";
import { NotFoundError, type Reference } from "../../inspect/subject.ts";
import { InputError } from "../../model/errors.ts";
import { own } from "../flags/flag.ts";
import { string } from "../flags/types.ts";
import type { SourceFlags } from "./options.ts";
import type { Answer } from "./terminal.ts";

type Part = Omit<Answer, "origin">;

// biome-ignore format: one flag a line
export const STORY_OPTIONS = {
  "history-dir": own(string, "", "Tell the whole story of a node or pod from the history in this directory. No cluster is read."),
  "history-url": own(string, "", "Ask a running Bellows for that story, at the address of its dashboard."),
};

type StoryFlags = Pick<SourceFlags, "scope"> & Readonly<Record<keyof typeof STORY_OPTIONS, string>>;

export const asksForStories = (flags: StoryFlags): boolean => Boolean(flags["history-dir"] || flags["history-url"]);

/** What a reference may mean, of the things that have stories. */
function subjectsOf({ kind, namespace, name }: Reference, scope: string | undefined): Subject[] {
  if (name === undefined) return [];
  const node: Subject[] = kind === undefined || kind === "Node" ? [{ kind: "node", name }] : [];
  const path = [namespace ?? scope, name].filter(Boolean).join("/");
  return kind === undefined || kind === "Pod" ? [...node, { kind: "pod", name: path }] : node;
}

const partOf = (told: ToldStory): Part => ({ value: told, show: (page) => showStory(page, told) });

export async function answerFromHistory(flags: StoryFlags, reference: Reference, progress: Progress): Promise<Part> {
  const [directory, address] = [flags["history-dir"], flags["history-url"]];
  if (directory && address) throw new InputError("give --history-dir or --history-url, not both");
  const subjects = subjectsOf(reference, flags.scope?.isAll ? undefined : flags.scope?.namespace);
  let missing = new InputError("a history tells of nodes and pods: name one, as in node/NAME or pod/NAME");
  for (const subject of subjects) {
    try {
      return partOf(
        await (directory ? storyInDirectory(directory, subject, progress) : storyAtAddress(address, subject)),
      );
    } catch (error) {
      if (!(error instanceof NotFoundError)) throw error;
      missing = error;
    }
  }
  throw missing;
}

/** Adds what the latest decisions say of a node or pod to the answer, or gives that alone for one that has gone. */
export function withLatestDecisions(
  sighting: Sighting | undefined,
  reference: Reference,
  namespace: string | undefined,
  answer: () => Part,
): Part {
  const find = (): ToldStory | undefined =>
    sighting && subjectsOf(reference, namespace).flatMap((subject) => storyInStatus(sighting, subject) ?? [])[0];
  let present: Part;
  try {
    present = answer();
  } catch (error) {
    const told = error instanceof NotFoundError ? find() : undefined;
    if (!told) throw error;
    return partOf({ ...told, gone: true });
  }
  // A pod of the same name may be another's, in another namespace.
  const told = reference.kind === "Node" ? find() : undefined;
  if (!told) return present;
  return {
    value: { ...present.value, story: told.story },
    show(page) {
      present.show(page);
      showStory(page, told);
    },
  };
}
