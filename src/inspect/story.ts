/** Where `explain` gets a story from, and how it shows one. */
import { DECISIONS_KEY, decodeDecisions } from "../history/latest-decisions.ts";
import { STORY_PATH } from "../history/story/route.ts";
import type { Story, Subject } from "../history/story/story.ts";
import { readExcerpt, tellStory } from "../history/story/tell.ts";
import { MINUTE_MS } from "../model/duration.ts";
import { InputError, messageOf } from "../model/errors.ts";
import { isRecord } from "../model/json.ts";
import { labelOf } from "../model/labels.ts";
import { percent } from "../report/wording/phrases.ts";
import type { Progress, Sighting } from "./situation.ts";
import { NotFoundError } from "./subject.ts";
import { capitalized, type Page } from "./views/page.ts";

const LONGEST_REQUEST_MS = MINUTE_MS;
const MOST_DETAILS_SHOWN = 20;

export interface ToldStory {
  readonly story: Story;
  /** Whole sentences about where it comes from, and what that lacks. */
  readonly notes: readonly string[];
  /** The cluster no longer has it, whatever the story knows. */
  readonly gone?: boolean;
}

/** Such as `2026-01-05 03:00:12`, in UTC. */
const timeText = (atMs: number): string => new Date(atMs).toISOString().slice(0, 19).replace("T", " ");

export async function storyInDirectory(directory: string, subject: Subject, progress: Progress): Promise<ToldStory> {
  const onProgress = (share: number): void => progress(() => `Reading the history: ${percent(share)}`);
  const { records, fromMs, toMs, notes } = await readExcerpt(directory, subject, onProgress);
  const story = tellStory(subject, records, toMs);
  const end = story?.goneMs === undefined ? ` and ends at ${timeText(toMs)}` : "";
  const extent = `begins at ${timeText(fromMs)}${end} UTC`;
  if (story) return { story, notes: [`The history ${extent}.`, ...notes] };
  throw new NotFoundError(
    [`there is no ${subject.kind} ${subject.name} in the history, which ${extent}.`, ...notes].join(" "),
  );
}

/** `address` is that of a running Bellows: its dashboard's, or with --debugging-snapshot-enabled its --address. */
export async function storyAtAddress(address: string, subject: Subject): Promise<ToldStory> {
  let story: unknown;
  try {
    const base = address.includes("://") ? address : `http://${address}`;
    const url = new URL(`.${STORY_PATH}`, base.replace(/\/?$/, "/"));
    url.searchParams.set(subject.kind, subject.name);
    const response = await fetch(url, { signal: AbortSignal.timeout(LONGEST_REQUEST_MS) });
    if (response.status === 404)
      throw new Error(
        "it serves no stories. Give the dashboard's address, or run it with --debugging-snapshot-enabled",
      );
    if (!response.ok) throw new Error(`it answered ${response.status}`);
    ({ story } = (await response.json()) as { story?: unknown });
  } catch (error) {
    throw new InputError(`--history-url: cannot ask ${address}: ${messageOf((error as Error).cause ?? error)}`);
  }
  if (!isRecord(story)) throw new NotFoundError(`the Bellows at ${address} knows no ${subject.kind} ${subject.name}`);
  return { story: story as unknown as Story, notes: [] };
}

/** From the latest decisions, which a running Bellows keeps in its status ConfigMap. */
export function storyInStatus({ status, nowMs }: Sighting, subject: Subject): ToldStory | undefined {
  const text = labelOf(status?.data ?? {}, DECISIONS_KEY);
  const story = text === undefined ? undefined : tellStory(subject, decodeDecisions(text).records, nowMs);
  const note = "This is from the latest decisions in the status ConfigMap. --history-dir or --history-url tells more.";
  return story && { story, notes: [note] };
}

function headingOf({ story: { kind, name, goneMs }, gone }: ToldStory): string {
  if (goneMs !== undefined) return `${capitalized(kind)} ${name} left the cluster at ${timeText(goneMs)} UTC.`;
  return gone ? `${capitalized(kind)} ${name} has left the cluster.` : `The story of ${kind} ${name} so far.`;
}

export function showStory(page: Page, told: ToldStory): void {
  const { summary, entries } = told.story;
  page.heading(headingOf(told));
  for (const line of summary) page.line(line);
  const rows = entries.map(({ atMs, text, details = [] }) => {
    const more = details.length - MOST_DETAILS_SHOWN;
    const shown = [
      ...details.slice(0, MOST_DETAILS_SHOWN),
      ...(more > 0 ? [`And ${more} more, which -o json lists.`] : []),
    ];
    return { cells: [timeText(atMs), text], details: shown.map((line) => ["- ", line] as const) };
  });
  page.blank().table(["TIME (UTC)", "WHAT HAPPENED"], rows).blank();
  for (const note of told.notes) page.line(note, "dim");
}
