/** The names of a kind of object in the cluster that a command line points to. */
import { isNamespaced, type KnownKind } from "../../inspect/subject.ts";
import { createClient } from "../../kube/client.ts";
import { list } from "../../kube/collection.ts";
import { collectionPath } from "../../kube/discovery.ts";
import { json } from "../../kube/wire/json.ts";
import { connectionOf, contextsOf } from "../inspection/load.ts";
import type { SourceFlags } from "../inspection/options.ts";

/** Someone waits at a prompt. */
const LONGEST_WAIT_MS = 3000;
const METADATA_ONLY = { ...json, mediaType: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1" };

/** As in kubectl, they are those of `-n`, else of the context's namespace, else of `default`. */
export async function namesOf({ kind, apiVersion }: KnownKind, flags: SourceFlags): Promise<string[]> {
  if (flags.from.length > 0) return [];
  const namespace = flags.given.has("namespace") ? flags.namespace : ((await contextsOf(flags)).namespace ?? "default");
  const path = collectionPath(apiVersion, `${kind.toLowerCase()}s`, isNamespaced(kind) ? namespace : undefined);
  const client = await createClient({ ...connectionOf(flags), readOnly: true });
  const names: string[] = [];
  const signal = AbortSignal.timeout(LONGEST_WAIT_MS);
  await list(client, { path, format: METADATA_ONLY }, ({ metadata }) => names.push(metadata?.name ?? ""), signal);
  return names;
}
