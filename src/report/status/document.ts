import { MIB } from "../../model/quantity.ts";
import type { StatusDocument } from "../../ports/cluster.ts";
import { counted, truncate } from "../wording/phrases.ts";
import type { Conditions, Summary } from "./summary.ts";
import { type Mapping, toYaml } from "./yaml.ts";

export const LAST_UPDATED_ANNOTATION = "cluster-autoscaler.kubernetes.io/last-updated";
// A ConfigMap holds 1 MiB, and the controller's memory and the setup share this one.
const MOST_GROUP_BYTES = (3 * MIB) / 8;
const LONGEST_MESSAGE_BYTES = 2000;

export interface Status {
  /** Absent before the first pass. */
  readonly summary: Summary | undefined;
  readonly probedMs: number;
  readonly message: string | undefined;
}

const rfc3339 = (timeMs: number): string => new Date(timeMs).toISOString().replace(/\.\d+Z$/, "Z");

/** As Go prints a time: `2025-01-02 03:04:05.12 +0000 UTC`. */
const goTime = (timeMs: number): string =>
  `${new Date(timeMs)
    .toISOString()
    .replace("T", " ")
    .replace(/\.?0{0,3}Z$/, "")} +0000 UTC`;

/** Renders the status ConfigMap, and remembers since when each condition has held. */
export class StatusRenderer {
  #transitions = new Map<string, string>();

  render({ summary, probedMs, message }: Status, nowMs: number): StatusDocument {
    const lastProbeTime = rfc3339(probedMs);
    const before = this.#transitions;
    this.#transitions = new Map();
    const stamped = (scope: string, conditions: Conditions): Mapping =>
      Object.fromEntries(
        Object.entries(conditions).map(([name, condition]) => {
          const key = `${name} ${condition.status} ${scope}`;
          const lastTransitionTime = before.get(key) ?? lastProbeTime;
          this.#transitions.set(key, lastTransitionTime);
          return [name, { ...condition, lastProbeTime, lastTransitionTime }];
        }),
      );

    const groups = summary?.groups.map(({ name, conditions }) => ({ name, ...stamped(name, conditions) })) ?? [];
    const shown = groups.slice(0, countThatFit(groups));
    const omitted = groups.length - shown.length;
    const notes = [
      message && truncate(message, LONGEST_MESSAGE_BYTES),
      omitted > 0 && `There is no room here for ${counted(omitted, "more group")}.`,
    ];
    const body = toYaml({
      autoscalerStatus: summary ? "Running" : "Initializing",
      clusterWide: summary ? stamped("", summary.clusterWide) : {},
      message: notes.filter(Boolean).join(" ") || undefined,
      nodeGroups: shown.length > 0 ? shown : undefined,
    });
    const time = goTime(nowMs);
    return { annotations: { [LAST_UPDATED_ANNOTATION]: time }, data: { status: `${body}time: ${time}\n` } };
  }
}

function countThatFit(groups: readonly Mapping[]): number {
  let bytes = 0;
  const overflowing = groups.findIndex((group) => (bytes += Buffer.byteLength(toYaml(group, "  "))) > MOST_GROUP_BYTES);
  return overflowing < 0 ? groups.length : overflowing;
}
