import { InputError } from "../../model/errors.ts";
import type { Route } from "../../report/http.ts";
import type { Archive } from "../archive.ts";

export const STORY_PATH = "/storyz";

/** Answers `?node=NAME` and `?pod=NAMESPACE/NAME`. Without a story the answer is `{}`. */
export const storyRoute =
  (archive: Pick<Archive, "story">): Route =>
  async (query) => {
    const kind = (["node", "pod"] as const).find((each) => query.get(each));
    if (!kind) throw new InputError("Ask for ?node=NAME or ?pod=NAMESPACE/NAME.");
    const story = await archive.story({ kind, name: query.get(kind) ?? "" });
    return { contentType: "application/json", body: JSON.stringify({ story }) };
  };
