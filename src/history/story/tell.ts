import { openHistory, type ReadOptions } from "../reader.ts";
import type { HistoryRecord } from "../records.ts";
import { concernsNode, nodeStory } from "./node.ts";
import { concernsPod, podStory } from "./pod.ts";
import type { Story, Subject } from "./story.ts";

export const concerns = ({ kind, name }: Subject, record: HistoryRecord): boolean =>
  kind === "node" ? concernsNode(name, record) : concernsPod(name, record);

/** Undefined when the records do not show the subject. */
export function tellStory(subject: Subject, records: readonly HistoryRecord[], nowMs: number): Story | undefined {
  const own = records.filter((record) => concerns(subject, record));
  return (subject.kind === "node" ? nodeStory : podStory)(subject.name, own, nowMs);
}

export interface Excerpt {
  readonly records: readonly HistoryRecord[];
  /** When the history begins, and how far it was read: to its end, unless the subject had gone before. */
  readonly fromMs: number;
  readonly toMs: number;
  readonly notes: readonly string[];
}

/** The records of a directory that concern one node or pod. */
export async function readExcerpt(
  directory: string,
  subject: Subject,
  onProgress?: (share: number) => void,
): Promise<Excerpt> {
  const podName = subject.name.split("/").at(-1);
  const options: ReadOptions =
    subject.kind === "node"
      ? { kinds: ["verdicts"], around: `"${subject.name}"` }
      : { kinds: ["pods", "waits"], podName, around: `"${podName}"` };
  const reader = await openHistory(directory, options);
  const records: HistoryRecord[] = [];
  for await (const record of reader) {
    if (concerns(subject, record)) records.push(record);
    if (record.kind === "sample") onProgress?.(reader.progress);
  }
  return { records, fromMs: reader.startMs, toMs: reader.atMs, notes: reader.notes };
}
