import type { Activity, Observer, Pass } from "../ports/observer.ts";

export type Stall = Extract<Activity, { kind: "stalled" }>;

/** Follows what keeps the controller from its work. */
export class StallTracker implements Observer {
  #loop: Stall | undefined;
  // Passes may go on while the cloud is unreadable, so only a reading ends this one.
  #cloud: Stall | undefined;

  get current(): Stall | undefined {
    return this.#loop ?? this.#cloud;
  }

  passed({ plan }: Pass): void {
    // A cloud that hangs, or refuses each group by itself, stops the work just as one that lists none.
    const message = plan.groups.every(({ group }) => group.error) ? plan.groups[0]?.group.error : undefined;
    this.#loop = message ? { kind: "stalled", source: "cloud", message } : undefined;
  }

  happened(activity: Activity): void {
    if (activity.kind === "read-cloud") this.#cloud = undefined;
    if (activity.kind !== "stalled") return;
    if (activity.source === "cloud") this.#cloud = activity;
    else this.#loop = activity;
  }
}

const SOURCES: Record<Stall["source"], string> = {
  cloud: "The cloud cannot be read",
  cluster: "The cluster cannot be read",
  internal: "A pass failed",
};

export const describeStall = ({ source, message }: Stall): string => `${SOURCES[source]}: ${message}`;
