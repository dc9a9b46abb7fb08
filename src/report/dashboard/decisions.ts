/** The lines of the log of decisions, and the search among them. */

import { MINUTE_MS } from "../../model/duration.ts";
import { type Pod, podPath } from "../../model/pod.ts";
import type { LogFields } from "../../ports/log.ts";
import { truncate } from "../wording/phrases.ts";

export const MOST_DECISIONS = 500;
const LONGEST_DECISION_BYTES = 2000;
const MOST_POD_CHARACTERS = 2_000_000;
const MOST_FOUND_PODS = 100;
/** Other names have a slash too, such as those of budgets and resources. */
const NAMED_PODS = /\bpods? \(?[\w.-]+\/[\w.-]*\w(?:(?:, | and )[\w.-]+\/[\w.-]*\w)*/g;

export interface Decision {
  /** 0 for a line that comes from the archive. */
  readonly id: number;
  readonly atMs: number;
  /** The action if there was one, else the log level or `story`. */
  readonly kind: string;
  readonly text: string;
  readonly group: string | undefined;
  /** The names that its text spells out. */
  readonly nodes: readonly string[];
  readonly pods: readonly string[];
  /** In the answer to a search: the pods that match, of those that its text only counts. */
  readonly foundPods?: readonly string[];
}

export interface DecisionQuery {
  /** In lower case. Each must occur in the text, or all in the name of one pod. */
  readonly words: readonly string[];
  /** Parts of an ISO 8601 time, such as `T10:20`. */
  readonly times: readonly string[];
}

export const podsNamedIn = (text: string): string[] =>
  text
    .match(NAMED_PODS)
    ?.join(" ")
    .match(/[\w.-]+\/[\w.-]*\w/g) ?? [];

export const holdsAll = (text: string, parts: readonly string[]): boolean => parts.every((part) => text.includes(part));

export function decisionOf(id: number, atMs: number, kind: string, line: string, fields: LogFields = {}): Decision {
  const text = line.length > LONGEST_DECISION_BYTES ? truncate(line, LONGEST_DECISION_BYTES) : line;
  const nodes = String(fields.nodes ?? fields.node ?? "")
    .split(",")
    .filter(Boolean);
  return { id, atMs, kind, text, group: fields.group?.toString(), nodes, pods: podsNamedIn(text) };
}

/** The end of the latest minute, between two times, that fits these parts of a time. */
export function latestMinuteOf(times: readonly string[], fromMs: number, toMs: number): number | undefined {
  const parts = times.map((time) => time.replace(/(T\d\d:\d\d):\d\d$/, "$1"));
  for (let minute = Math.floor(toMs / MINUTE_MS); (minute + 1) * MINUTE_MS > fromMs; minute--) {
    if (holdsAll(new Date(minute * MINUTE_MS).toISOString(), parts)) return (minute + 1) * MINUTE_MS - 1;
  }
  return undefined;
}

export class Decisions {
  readonly #latest: Decision[] = [];
  /** All the pods of a purchase or a drain, one to a line, by the text of its decision. Oldest first. */
  readonly #podsOf = new Map<string, string>();
  #podCharacters = 0;

  /** Oldest first. */
  get latest(): readonly Decision[] {
    return this.#latest;
  }

  add(decision: Decision): void {
    this.#latest.push(decision);
    if (this.#latest.length > MOST_DECISIONS) this.#latest.shift();
  }

  /** Notes all the pods of the latest decision that fits, so that a search finds it by any of them. */
  attach(fits: (decision: Decision) => boolean, pods: readonly Pod[]): void {
    const decision = this.#latest.findLast(fits);
    if (!decision || pods.length <= decision.pods.length || this.#podsOf.has(decision.text)) return;
    const lines = pods.map(podPath).join("\n");
    this.#podsOf.set(decision.text, lines);
    this.#podCharacters += lines.length;
    for (const [key, { length }] of this.#podsOf) {
      if (this.#podCharacters <= MOST_POD_CHARACTERS) break;
      this.#podsOf.delete(key);
      this.#podCharacters -= length;
    }
  }

  /** Those of `decisions` that match. */
  search(decisions: readonly Decision[], { words, times }: DecisionQuery): Decision[] {
    return decisions.flatMap((decision): Decision[] => {
      if (times.length > 0 && !holdsAll(new Date(decision.atMs).toISOString(), times)) return [];
      const lines = words.length > 0 ? (this.#podsOf.get(decision.text) ?? "") : "";
      const pods = lines && holdsAll(lines, words) ? lines.split("\n").filter((name) => holdsAll(name, words)) : [];
      // Of names that hold the same words, an exact one is the shortest.
      const foundPods = pods.filter((name) => !decision.pods.includes(name)).sort((a, b) => a.length - b.length);
      if (foundPods.length > 0) return [{ ...decision, foundPods: foundPods.slice(0, MOST_FOUND_PODS) }];
      return holdsAll(decision.text.toLowerCase(), words) ? [decision] : [];
    });
  }
}
