/** What a running Bellows publishes of its settings and groups, so that commands need no flags and no cloud account. */
import { gunzipSync, gzipSync } from "node:zlib";
import type { Cluster } from "../../model/cluster.ts";
import type { ControlPlane } from "../../model/control-plane.ts";
import { digest } from "../../model/digest.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import type { Group, Instance } from "../../model/group.ts";
import { toJson } from "../../model/json.ts";
import type { Snapshot } from "../../model/plan.ts";
import type { Policy } from "../../model/policy.ts";
import { MIB } from "../../model/quantity.ts";
import type { Pass } from "../../ports/observer.ts";

export const SETUP_KEY = "bellows-setup";
/** Renewed with the status. Cluster Autoscaler keeps keys that it does not know, so the key alone proves nothing. */
export const ALIVE_ANNOTATION = "kube-bellows/alive";

const VERSION = 1;
/** What the status and the memory leave of a ConfigMap. */
const LONGEST_TEXT = MIB / 8;
const LARGEST_UNPACKED_BYTES = 64 * MIB;
const TAG_LENGTH = 9;

/** The flags that the planner reads, as parsed. They are kept as flags so that a user can override any one. */
export interface PlannerFlags {
  readonly values: Readonly<Record<string, unknown>>;
  readonly given: readonly string[];
}

export interface Setup {
  readonly flags: PlannerFlags;
  readonly policy: Policy;
  readonly controlPlane?: ControlPlane;
  readonly cloud: Snapshot["cloud"];
  readonly groups: readonly Group[];
  readonly machineTypes?: Snapshot["machineTypes"];
}

/** Machines that simply run a node are most of a group, and are told by a short digest of the node's name. */
type PackedGroup = Group & { readonly nodeTags: readonly string[]; readonly outdatedTags?: readonly string[] };

const tagOf = (nodeName: string): string => digest(nodeName).slice(-TAG_LENGTH);

function packGroups({ snapshot: { cluster, groups }, plan }: Pass): PackedGroup[] {
  const nodes = cluster.all("nodes");
  const names = new Map(Array.from(nodes.values(), ({ providerId, key }) => [providerId.toLowerCase(), key]));
  names.delete("");
  const nodeOf = ({ nodeName = "", providerId = "" }: Instance): string | undefined =>
    nodes.has(nodeName) ? nodeName : names.get(providerId.toLowerCase());
  // The memory names machines by their ids from the start of a removal on.
  const isPlain = (name: string): boolean =>
    plan.nodes.get(name)?.state !== "deleting" && !plan.stored.removals.has(name);

  return groups.map((group) => {
    const [nodeTags, outdatedTags, instances]: [string[], string[], Instance[]] = [[], [], []];
    for (const instance of group.instances) {
      const name = nodeOf(instance);
      if (name === undefined || !isPlain(name) || instance.interruption || instance.removalHold) {
        instances.push(instance);
        continue;
      }
      nodeTags.push(tagOf(name));
      if (instance.outdated) outdatedTags.push(tagOf(name));
    }
    return { ...group, instances, nodeTags: nodeTags.sort(), outdatedTags: outdatedTags.sort() };
  });
}

/** Gives the text of the key, and compresses only what has changed. */
export class SetupEncoder {
  readonly #flags: PlannerFlags;
  #last = { digest: "", text: "" };

  constructor(flags: PlannerFlags) {
    this.#flags = flags;
  }

  encode(pass: Pass): string {
    const {
      cloud,
      machineTypes,
      cluster: { controlPlane },
    } = pass.snapshot;
    const setup: Setup = {
      flags: this.#flags,
      policy: pass.settings.policy,
      controlPlane,
      cloud,
      groups: packGroups(pass),
    };
    const content = toJson({ ...setup, machineTypes });
    const current = digest(content);
    if (current === this.#last.digest) return this.#last.text;

    const gzip = [() => content, () => toJson(setup)]
      .map((text) => gzipSync(text()).toString("base64"))
      .find(({ length }) => length <= LONGEST_TEXT);
    this.#last = { digest: current, text: JSON.stringify({ version: VERSION, gzip }) };
    return this.#last.text;
  }
}

export function decodeSetup(text: string, cluster: Cluster): Setup {
  try {
    const { version, gzip } = JSON.parse(text) as { version: unknown; gzip?: string };
    if (version !== VERSION) throw new Error(`its version is ${String(version)}, and this release reads ${VERSION}`);
    if (gzip === undefined) throw new Error("the groups are too many to fit");
    const content = gunzipSync(Buffer.from(gzip, "base64"), { maxOutputLength: LARGEST_UNPACKED_BYTES }).toString();
    const setup = JSON.parse(content) as Omit<Setup, "groups"> & { groups: PackedGroup[] };

    const names = new Map(Array.from(cluster.all("nodes").keys(), (name) => [tagOf(name), name]));
    const groups = setup.groups.map(({ nodeTags, outdatedTags, ...group }): Group => {
      const outdated = new Set(outdatedTags);
      const running = nodeTags.flatMap((tag) => {
        const name = names.get(tag);
        return name === undefined ? [] : { ...instanceOf(name), ...(outdated.has(tag) && { outdated: true }) };
      });
      return { ...group, instances: [...running, ...group.instances] };
    });
    return { ...setup, groups };
  } catch (error) {
    throw new InputError(`key ${SETUP_KEY} of the status ConfigMap cannot be read: ${messageOf(error)}`);
  }
}

/** The machine of a node, where the cloud's name for it is not known. */
export const instanceOf = (nodeName: string): Instance => ({ id: nodeName, nodeName, state: "running" });
