import { ASSUMED_MAX } from "../groups/inferred.ts";
import type { Origin } from "../situation.ts";
import type { Page } from "./page.ts";

const GROUP_SOURCES: Record<Origin["groups"], string> = {
  bellows: "as the running Bellows published them",
  provider: "read from the cloud provider",
  "cluster-autoscaler": "from Cluster Autoscaler's status ConfigMap",
  labels: `inferred from node labels, with 0 to ${ASSUMED_MAX} nodes each; --nodes=MIN:MAX:GROUP sets the real bounds`,
};

/** The foot of every answer: what it rests on. */
export function showBasis(page: Page, { groups, running, notes }: Origin): void {
  const settings = running
    ? "those of the running Bellows, with its timers and back-offs"
    : "the defaults; no running Bellows was found, so this is what one would do if it started now";
  page.blank().item("Groups:   ", `${GROUP_SOURCES[groups]}.`, "dim").item("Settings: ", `${settings}.`, "dim");
  for (const note of notes) page.item("Note:     ", note, "yellow");
}
