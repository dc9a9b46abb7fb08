/** What the headline names, the worst first. */

import type { GroupStatus, Plan } from "../../model/plan.ts";
import type { Fault } from "../findings.ts";
import { counted } from "../wording/phrases.ts";
import type { Cause, Tone } from "./causes.ts";
import type { ClusterView } from "./view.ts";

export interface Trouble {
  /** The same for as long as the trouble lasts. */
  readonly id: string;
  readonly text: string;
  readonly tone: Tone;
  /** The part of the page's address that shows it. Absent for one that the faults tell. */
  readonly link?: { readonly q: string } | { readonly group: string };
}

const MOST_NAMED = 2;
/** The headline names the group instead. */
const GROUP_FAULT = "NodeGroupUnreadable";
const BACKOFFS = { capacity: "is out of stock", quota: "is out of quota", other: "fails to grow" };

function faultTroubles(faults: readonly Pick<Fault, "reason">[]): Trouble[] {
  const reasons = [...new Set(faults.map(({ reason }) => reason))].filter((reason) => reason !== GROUP_FAULT);
  const named = reasons.slice(0, MOST_NAMED).map((reason) => reason.replace(/\B[A-Z]/g, (c) => ` ${c.toLowerCase()}`));
  const others = reasons.length > MOST_NAMED ? [counted(reasons.length - MOST_NAMED, "more fault")] : [];
  return [...named, ...others].map((text) => ({ id: text, text, tone: "stuck" }));
}

/** Completes the group's name. */
function ailmentOf({ group, backoff, healthy }: GroupStatus): string | undefined {
  if (group.error) return "cannot be read";
  if (backoff) return BACKOFFS[backoff.failure.kind];
  return healthy ? undefined : "is unhealthy";
}

function groupTroubles({ groups }: Plan): Trouble[] {
  const ailing = groups.filter(ailmentOf);
  if (ailing.length > MOST_NAMED)
    return [{ id: "groups", text: `${ailing.length} groups cannot grow`, tone: "stuck", link: { q: "group trouble" } }];
  return ailing.map((status) => {
    const { id } = status.group;
    return { id: `group ${id}`, text: `${id} ${ailmentOf(status)}`, tone: "stuck", link: { group: id } };
  });
}

function causeTrouble(causes: readonly Cause[], noun: string, tone: Tone, word: string): Trouble[] {
  const count = causes.reduce((total, cause) => total + (cause.tone === tone ? cause.names.length : 0), 0);
  return count > 0
    ? [{ id: word, text: `${counted(count, noun)} ${word}`, tone, link: { q: `${noun}s ${word}` } }]
    : [];
}

function lostMachines({ counts: { longUnregistered }, groups }: Plan): Trouble[] {
  const group = groups.find(({ counts }) => counts.longUnregistered > 0)?.group.id;
  if (group === undefined) return [];
  return [{ id: "lost", text: `${counted(longUnregistered, "machine")} never joined`, tone: "held", link: { group } }];
}

export function troublesOf(
  faults: readonly Pick<Fault, "reason">[],
  plan: Plan | undefined,
  view: ClusterView | undefined,
): Trouble[] {
  if (!plan || !view) return faultTroubles(faults);
  return [
    ...faultTroubles(faults),
    ...causeTrouble(view.nodeCauses, "node", "unready", "unready"),
    ...causeTrouble(view.podCauses, "pod", "stuck", "stuck"),
    ...groupTroubles(plan),
    ...causeTrouble(view.podCauses, "pod", "held", "blocked"),
    ...lostMachines(plan),
  ];
}
