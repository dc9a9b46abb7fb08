import assert from "node:assert/strict";
import { createProvider } from "../../src/providers/oci/index.ts";
import { FakeOci } from "../fakes/oci.ts";
import { CLUSTER, COMPARTMENT } from "../fakes/oci-pool.ts";
import { ManualClock, providerContext, recordingLog } from "./provider-context.ts";

export const signal = new AbortController().signal;

export const discoveryFlag = (kind, tags = "scale=yes") =>
  `${kind === "nodepool" ? `clusterId:${CLUSTER},` : ""}compartmentId:${COMPARTMENT},${kind}Tags:${tags},min:0,max:10`;

/** A fake OCI that lasts as long as the test `t`. `connect` makes a provider that by default names all its pools. */
export async function startOci(t, options) {
  const [clock, log, nodes] = [new ManualClock(), recordingLog(), new Map()];
  const cloud = await new FakeOci({ now: () => clock.now(), ...options }).start();
  t.after(() => {
    cloud.close();
    assert.deepEqual(cloud.server.surprises, []);
  });

  async function connect({ flags = { nodes: cloud.pools.map(({ id }) => `0:10:${id}`) }, env } = {}) {
    const context = providerContext({ flags, env: { ...cloud.env, ...env }, clock, log, nodes: () => nodes });
    const provider = await createProvider(context);
    t.after(() => provider.close());
    const write = (name) => (pool, argument) =>
      clock.skipSleeps(() => provider[name](pool.id, argument, new AbortController().signal));
    const scan = (afterMs = 10_000) => {
      clock.advance(afterMs);
      return provider.observe(signal);
    };
    const see = async (pool, afterMs) => (await scan(afterMs)).find(({ id }) => id === pool.id);
    return { provider, scan, see, grow: write("grow"), trim: write("trim"), remove: write("remove") };
  }
  return { cloud, clock, log, nodes, connect };
}
