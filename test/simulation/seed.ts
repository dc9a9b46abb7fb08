import { createHash } from "node:crypto";
import { runScenario } from "./scenario.ts";

const ACTIONS = new Set([
  "grow",
  "trim",
  "remove",
  "create-group",
  "delete-group",
  "edit-node",
  "evict",
  "nominate",
  "set-deletion-cost",
]);

/** A journal entry as one line of text. */
export function describe({ atMs, kind, what, pod, pods, by, ...rest }) {
  const facts = what ?? JSON.stringify({ pod: pod?.name, ...rest, pods: pods?.length, by: by?.name });
  return `${new Date(atMs).toISOString().slice(11, 23)} ${kind} ${facts}`;
}

/** Runs one seed. `digest` covers each write to a group, node or pod, with its time, and no report or wording. */
export async function runSeed(seed, onEntry) {
  const hash = createHash("sha256");
  const watch = (sim) =>
    sim.journal.onEntry((entry) => {
      if (ACTIONS.has(entry.kind)) hash.update(describe({ ...entry, outcome: entry.outcome?.kind }));
      onEntry?.(entry);
    });
  const failure = await runScenario(seed, watch).then(
    () => undefined,
    (error) => (error.code === "ERR_ASSERTION" ? error.message : error.stack),
  );
  return { seed, failure, digest: hash.digest("hex").slice(0, 16) };
}
