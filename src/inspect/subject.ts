/** What a question is about, named as kubectl names things. */
import type { Cluster } from "../model/cluster.ts";
import { InputError } from "../model/errors.ts";
import { someOf } from "../report/wording/phrases.ts";
import { deploymentOf, type Workload, workloadsOf } from "./workloads.ts";

/** The kinds that have a short name or a fact, with that name. Any other owner of pods goes by its own kind. */
export const KNOWN_KINDS = [
  { kind: "Pod", short: "po", apiVersion: "v1" },
  { kind: "Node", short: "no", apiVersion: "v1" },
  { kind: "Namespace", short: "ns", apiVersion: "v1" },
  { kind: "Deployment", short: "deploy", apiVersion: "apps/v1" },
  { kind: "StatefulSet", short: "sts", apiVersion: "apps/v1", facts: "statefulsets" },
  { kind: "DaemonSet", short: "ds", apiVersion: "apps/v1", facts: "daemonsets" },
  { kind: "ReplicaSet", short: "rs", apiVersion: "apps/v1", facts: "replicasets" },
  { kind: "ReplicationController", short: "rc", apiVersion: "v1", facts: "replicationcontrollers" },
  { kind: "Job", short: "job", apiVersion: "batch/v1", facts: "jobs" },
  { kind: "CronJob", short: "cj", apiVersion: "batch/v1" },
] as const;

/** Takes any letter case, the plural, and an API group after a dot, as `kubectl get -o name` prints it. */
function spells(word: string, kind: string): boolean {
  const typed = word.toLowerCase().replace(/\..*/s, "");
  const short = KNOWN_KINDS.find((known) => known.kind === kind)?.short;
  return [short, kind.toLowerCase(), `${kind.toLowerCase()}s`].includes(typed);
}

export type KnownKind = (typeof KNOWN_KINDS)[number];

export const knownKindOf = (word: string): KnownKind | undefined => KNOWN_KINDS.find(({ kind }) => spells(word, kind));

export const isNamespaced = (kind: string | undefined): boolean => kind !== "Node" && kind !== "Namespace";

/** As it was typed. Without a kind any will do, and without a name it is about all of the kind. */
export interface Reference {
  readonly kind?: string | undefined;
  readonly namespace?: string | undefined;
  readonly name?: string | undefined;
}

/** `KIND NAME...`, or each word as `KIND/NAME` or `NAME`. A name may be `NAMESPACE/NAME`. */
export function referencesIn(words: readonly string[]): Reference[] {
  const [first, ...rest] = words;
  if (first === undefined) return [];
  const standsAlone = !first.includes("/") && (rest.length > 0 || (knownKindOf(first) && !first.includes(".")));
  if (standsAlone && rest.length === 0) return [{ kind: knownKindOf(first)?.kind }];
  return (standsAlone ? rest.map((name) => `${first}/${name}`) : words).map((path) => {
    const parts = path.split("/");
    const [name, word] = [parts.pop(), parts.shift()];
    if (!name || word === "" || parts.length > 1 || parts[0] === "")
      throw new InputError(`"${path}" is not KIND/NAME or KIND/NAMESPACE/NAME, such as deployment/shop/web`);
    return { kind: word && (knownKindOf(word)?.kind ?? word), namespace: parts[0], name };
  });
}

/** A node or a namespace has "" for its namespace. */
export type Subject = Workload;

function* subjectsIn(cluster: Cluster): Generator<Subject> {
  const keyed = (kind: string, key: string): Subject => {
    const slash = key.indexOf("/");
    return { kind, namespace: key.slice(0, slash), name: key.slice(slash + 1) };
  };
  for (const name of cluster.all("nodes").keys()) yield { kind: "Node", namespace: "", name };
  for (const name of cluster.all("namespaces").keys()) yield { kind: "Namespace", namespace: "", name };
  // The pods that wait come first, since they are the likeliest to be meant.
  for (const pod of new Set([...cluster.unboundPods, ...cluster.all("pods").values()])) {
    const { namespace } = pod.shape;
    yield* [{ kind: "Pod", namespace, name: pod.name }, ...workloadsOf(pod)];
    yield { kind: "Namespace", namespace: "", name: namespace };
  }
  for (const known of KNOWN_KINDS) {
    if ("facts" in known) for (const key of cluster.all(known.facts).keys()) yield keyed(known.kind, key);
  }
  for (const replicaSet of cluster.all("replicasets").values()) {
    const key = deploymentOf(replicaSet);
    if (key) yield keyed("Deployment", key);
  }
}

/** Nothing in the cluster has the name. It may have had. */
export class NotFoundError extends InputError {}

/** Where a name without a namespace is looked for. */
export interface Scope {
  /** The one namespace, as `-n` gives it. */
  readonly only?: string | undefined;
  /** It decides among several of one name, as the namespace of the kubeconfig's context does. */
  readonly preferred?: string | undefined;
}

export function findSubject(cluster: Cluster, { kind, name = "", ...typed }: Reference, scope: Scope = {}): Subject {
  const namespace = isNamespaced(kind) ? (typed.namespace ?? scope.only) : undefined;
  const pathOf = (subject: Subject): string =>
    [kind ? "" : subject.kind.toLowerCase(), subject.namespace, subject.name].filter(Boolean).join("/");
  const alike = new Map<string, Subject>();
  for (const subject of subjectsIn(cluster)) {
    if (subject.name.includes(name) && (!kind || spells(kind, subject.kind))) alike.set(pathOf(subject), subject);
  }
  const isInScope = (subject: Subject): boolean => !namespace || [namespace, ""].includes(subject.namespace);
  const named = [...alike.values()].filter((subject) => subject.name === name);
  const found = named.filter(isInScope);
  const preferred = found.filter((subject) => subject.namespace === scope.preferred);
  const [only, other] = preferred.length > 0 ? preferred : found;
  if (only && !other) return only;

  const asked = `${kind?.toLowerCase() ?? "pod, node or workload"} ${namespace ? `${namespace}/` : ""}${name}`;
  if (only) throw new InputError(`${asked} is ambiguous: there are ${someOf(found.map(pathOf))}`);
  const others = named.length > 0 ? named.map(pathOf) : [...alike.keys()];
  const hint = others.length > 0 ? `; there are ${someOf(others)}` : "";
  const ended = kind === "Pod" ? ", or it has finished" : kind === "CronJob" ? " that has a pod now" : "";
  throw new NotFoundError(`there is no ${asked}${ended}${hint}`);
}
