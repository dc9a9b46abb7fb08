import protobuf from "protobufjs";
import { InputError, messageOf } from "../../model/errors.ts";
import type { ExpansionOption } from "../../model/plan.ts";
import type { Pod } from "../../model/pod.ts";
import { MIB } from "../../model/quantity.ts";
import { type Clock, systemClock } from "../../ports/clock.ts";
import type { Log } from "../../ports/log.ts";
import type { RemoteExpander } from "../../ports/provider.ts";
import type { CloudCall } from "../context.ts";
import { recorded } from "../shared/calls.ts";
import { parseAddress } from "./address.ts";
import { Channel, readCertificate } from "./channel.ts";
import { statusNameOf } from "./errors.ts";
import { encodeNode, encodePod } from "./objects.ts";

export interface ExpanderSettings {
  /** `--grpc-expander-url`. */
  readonly url: string;
  /** `--grpc-expander-cert`. */
  readonly certPath: string;
  readonly log: Log;
  readonly clock?: Clock;
  readonly recordCall?: (call: CloudCall) => void;
}

const PATH = "/grpcplugin.Expander/BestOptions";
const TIMEOUT_MS = 5000;
/** What a Go server accepts unless it was told otherwise. */
const LARGEST_REQUEST_BYTES = 4 * MIB;

// Cluster Autoscaler 1.35 moved pods and nodes to new fields. Both sets are sent.
const { root } = protobuf.parse(
  `syntax = "proto3";
  message Option { string group = 1; int32 nodeCount = 2; string debug = 3; repeated bytes oldPods = 4; repeated bytes newPods = 5; }
  message Request { repeated Option options = 1; map<string, bytes> oldNodes = 2; map<string, bytes> newNodes = 3; }
  message Choice { string group = 1; }
  message Reply { repeated Choice options = 1; }`,
  { keepCase: true },
);
const [REQUEST, REPLY] = [root.lookupType("Request"), root.lookupType("Reply")];

/** A request that would be too large lists only the first pods of each option; `debug` still counts them all. */
function encodeRequest(options: readonly ExpansionOption[]): Uint8Array {
  const nodes = Object.fromEntries(
    options.map(({ group, template }) => [group, encodeNode(`template-node-for-${group}`, template)]),
  );
  const encoded = new Map<Pod, Uint8Array>();
  const bytesOf = (pod: Pod): Uint8Array => {
    const bytes = encoded.get(pod) ?? encodePod(pod);
    encoded.set(pod, bytes);
    return bytes;
  };
  for (let most = Math.max(0, ...options.map(({ pods }) => pods.length)); ; most = Math.floor(most / 2)) {
    const listed = options.map(({ group, nodeCount, pods }) => {
      const sample = pods.slice(0, most).map(bytesOf);
      return { group, nodeCount, debug: `${pods.length} pods on ${nodeCount} nodes`, oldPods: sample, newPods: sample };
    });
    const podBytes = listed.flatMap(({ newPods }) => newPods).reduce((total, { length }) => total + 2 * length, 0);
    if (podBytes > LARGEST_REQUEST_BYTES) continue;
    const request = REQUEST.encode({ options: listed, oldNodes: nodes, newNodes: nodes }).finish();
    if (request.length <= LARGEST_REQUEST_BYTES || most === 0) return request;
  }
}

/** Bad settings throw an `InputError`. The server need not be up yet. */
export async function createRemoteExpander(settings: ExpanderSettings): Promise<RemoteExpander> {
  const { url, certPath, log, clock = systemClock, recordCall = () => {} } = settings;
  if (!url || !certPath) throw new InputError(`--expander=grpc needs --grpc-expander-${url ? "cert" : "url"}`);
  const address = parseAddress(url, "--grpc-expander-url");
  const ca = await readCertificate("--grpc-expander-cert", certPath);
  const channel = new Channel(address, { ca }, TIMEOUT_MS, process.env);

  async function ask(options: readonly ExpansionOption[], signal: AbortSignal): Promise<string[]> {
    const send = () => channel.call<{ options?: { group?: string }[] }>(PATH, encodeRequest(options), REPLY, signal);
    const reply = await recorded({ clock, recordCall }, "BestOptions", send, statusNameOf, "OK");
    const chosen = new Set(reply.options?.map(({ group }) => group));
    const kept = options.map(({ group }) => group).filter((group) => chosen.has(group));
    if (kept.length === 0 && chosen.size > 0) throw new Error("it chose only groups that were not offered");
    return kept;
  }

  return {
    bestOptions: (options, signal) =>
      ask(options, signal).catch((error: unknown) => {
        if (!signal.aborted) log.warn(`The gRPC expander at ${url} failed, so all options stay: ${messageOf(error)}`);
        return options.map(({ group }) => group);
      }),
    close: () => channel.close(),
  };
}
