/** Turns the spec of each CapacityBuffer into its status: a pod template and a count. The planner reads only that. */
import { BATCH_API_GROUP, type CapacityBuffer, type Condition, isShown, oldestFirst } from "../../model/batch.ts";
import { MINUTE_MS, SECOND_MS } from "../../model/duration.ts";
import { InputError, messageOf } from "../../model/errors.ts";
import type { Clock } from "../../ports/clock.ts";
import type { ClusterView } from "../../ports/cluster.ts";
import type { Log } from "../../ports/log.ts";
import { bodyOf, type KubeClient } from "../client.ts";
import { type StatusChange, updateStatus } from "../conditions.ts";
import { collectionPath } from "../discovery.ts";
import type { ApiPodTemplate } from "../project/api.ts";
import { type ApiPodTemplateObject, projectPodTemplate } from "../project/batch.ts";
import { controllerOf, nameOf } from "../project/metadata.ts";
import { projectTemplate } from "../project/template.ts";
import { objectPath } from "../writes.ts";
import { type ApiQuota, Quotas } from "./quotas.ts";
import { sizeOf } from "./size.ts";
import { readNamed, readTarget } from "./target.ts";

export interface BufferOptions {
  readonly client: KubeClient;
  readonly cluster: ClusterView;
  readonly clock: Clock;
  readonly log: Log;
}

/** Workloads and quotas are read, not watched, so this is how late their changes show. */
const RESYNC_MS = 30 * SECOND_MS;
const DENIAL_MS = 10 * MINUTE_MS;
const TICK_MS = SECOND_MS / 2;
const READY = "ReadyForProvisioning";
const LIMITED = "LimitedByQuotas";

class BufferController {
  readonly #options: BufferOptions;
  readonly #signal: AbortSignal;
  #quotasDeniedMs = -Infinity;
  readonly #complaints = new Map<string, string>();

  constructor(options: BufferOptions, signal: AbortSignal) {
    this.#options = options;
    this.#signal = signal;
  }

  async reconcile(namespace: string, buffers: readonly CapacityBuffer[]): Promise<void> {
    let quotas: Quotas | undefined;
    for (const buffer of buffers.toSorted(oldestFirst)) {
      try {
        quotas ??= await this.#quotasOf(namespace);
        await this.#publish(buffer, await this.#statusOf(buffer, quotas).catch(asUnready));
        this.#complaints.delete(buffer.key);
      } catch (error) {
        // The status stays as it is, so that a passing fault of the API server gives no room away.
        this.#signal.throwIfAborted();
        const message = `Cannot update CapacityBuffer ${buffer.key}: ${messageOf(error)}`;
        if (this.#complaints.get(buffer.key) !== message) this.#options.log.warn(message);
        this.#complaints.set(buffer.key, message);
      }
    }
  }

  /** The right to list them is optional. */
  async #quotasOf(namespace: string): Promise<Quotas> {
    const { client, clock, log } = this.#options;
    if (clock.now() < this.#quotasDeniedMs + DENIAL_MS) return new Quotas([]);
    const path = collectionPath("v1", "resourcequotas", namespace);
    const response = await client.request<{ items?: ApiQuota[] }>("GET", path, { signal: this.#signal });
    if (response.status !== 403) return new Quotas(bodyOf(response).items ?? []);
    if (this.#quotasDeniedMs === -Infinity)
      log.info("Not allowed to list resourcequotas, so they do not cap CapacityBuffers.");
    this.#quotasDeniedMs = clock.now();
    return new Quotas([]);
  }

  async #statusOf(buffer: CapacityBuffer, quotas: Quotas): Promise<StatusChange> {
    const { object, targetReplicas } = await this.#templateOf(buffer);
    const { shape, generation } = projectPodTemplate(object);
    const wanted = sizeOf(buffer.spec, shape.requests, targetReplicas);
    const { count, limitedBy } = quotas.take(object.template?.spec ?? {}, wanted);
    const conditions: Condition[] = [
      { type: READY, holds: true, reason: "AttributesSetSuccessfully", message: "its template and size are known." },
    ];
    if (count < wanted || buffer.conditions.some(({ type }) => type === LIMITED)) {
      const message = `quotas allow ${count} of its ${wanted} pods${count < wanted ? `: ${limitedBy.join(", ")}` : ""}.`;
      conditions.push({ type: LIMITED, holds: count < wanted, reason: "ResourceQuotasAllocated", message });
    }
    const fields = {
      podTemplateRef: { name: nameOf(object) },
      podTemplateGeneration: generation,
      replicas: count,
      provisioningStrategy: buffer.spec.strategy,
    };
    return { conditions, fields };
  }

  async #templateOf(buffer: CapacityBuffer): Promise<{ object: ApiPodTemplateObject; targetReplicas?: number }> {
    const { namespace, spec } = buffer;
    const [{ client }, signal] = [this.#options, this.#signal];
    if (spec.template !== undefined) {
      const path = objectPath("podtemplates", spec.template, namespace);
      return { object: await readNamed(client, path, `PodTemplate ${spec.template}`, signal) };
    }
    if (!spec.scalable) throw new InputError("spec needs a podTemplateRef or a scalableRef");
    const { template, replicas } = await readTarget(client, namespace, spec.scalable, signal);
    return { object: await this.#keepTemplate(buffer, template), targetReplicas: replicas };
  }

  /** Keeps a PodTemplate that the buffer owns. It is rewritten only when its pods would schedule differently. */
  async #keepTemplate(buffer: CapacityBuffer, template: ApiPodTemplate): Promise<ApiPodTemplateObject> {
    const { namespace, uid } = buffer;
    const [{ client }, signal] = [this.#options, this.#signal];
    const name = `capacitybuffer-${buffer.name}-pod-template`;
    const path = objectPath("podtemplates", name, namespace);
    const send = async (method: "POST" | "PUT", to: string, body: object): Promise<ApiPodTemplateObject> =>
      bodyOf(await client.request<ApiPodTemplateObject>(method, to, { body, signal }));
    const apiVersion = `${BATCH_API_GROUP}/v1beta1`;
    const ownerReferences = [{ apiVersion, kind: "CapacityBuffer", name: buffer.name, uid, controller: true }];

    const response = await client.request<ApiPodTemplateObject>("GET", path, { signal });
    if (response.status === 404) {
      const body = { apiVersion: "v1", kind: "PodTemplate", metadata: { name, namespace, ownerReferences }, template };
      return send("POST", collectionPath("v1", "podtemplates", namespace), body);
    }
    const current = bodyOf(response);
    const owner = controllerOf(current);
    if (owner?.kind !== "CapacityBuffer" || owner.name !== buffer.name)
      throw new InputError(`PodTemplate ${name} exists, and does not belong to this buffer`);
    const isCurrent =
      projectPodTemplate(current).shape === projectTemplate(template, namespace).shape &&
      JSON.stringify(current.metadata?.ownerReferences).includes(uid);
    return isCurrent
      ? current
      : send("PUT", path, { ...current, metadata: { ...current.metadata, ownerReferences }, template });
  }

  async #publish(buffer: CapacityBuffer, change: StatusChange): Promise<void> {
    const { client, clock } = this.#options;
    const { template, templateGeneration, replicas, strategy } = buffer.status;
    const shown = {
      podTemplateRef: template && { name: template },
      podTemplateGeneration: templateGeneration,
      replicas,
      provisioningStrategy: strategy,
    };
    const sameFields = JSON.stringify(shown) === JSON.stringify(change.fields);
    if (sameFields && change.conditions.every((condition) => isShown(buffer, condition))) return;
    const outcome = await updateStatus(client, "capacitybuffers", buffer, change, clock.now(), this.#signal);
    if (outcome.kind === "failed") throw new Error(outcome.message);
  }
}

/** A fault in what the user wrote goes into the status. */
function asUnready(error: unknown): StatusChange {
  if (!(error instanceof InputError)) throw error;
  const names = ["podTemplateRef", "podTemplateGeneration", "replicas", "provisioningStrategy"];
  return {
    conditions: [{ type: READY, holds: false, reason: "error", message: `${error.message}.` }],
    fields: Object.fromEntries(names.map((name) => [name, undefined])),
  };
}

/** Runs until the signal aborts. A namespace is done as a whole, since its buffers share its quotas. */
export async function runBufferController(options: BufferOptions, signal: AbortSignal): Promise<never> {
  const { cluster, clock } = options;
  const controller = new BufferController(options, signal);
  const changed = new Set<string>();
  cluster.onChange(({ kind, before, after }) => {
    const isNews =
      kind === "capacitybuffers"
        ? JSON.stringify(before?.spec) !== JSON.stringify(after?.spec)
        : kind === "podtemplates";
    if (isNews) changed.add((after ?? before)?.key.split("/")[0] ?? "");
  });
  for (let resyncedMs = -Infinity; ; await clock.sleep(TICK_MS, signal)) {
    const resyncs = Math.abs(clock.now() - resyncedMs) >= RESYNC_MS;
    if (!resyncs && changed.size === 0) continue;
    const due = [...cluster.state.all("capacitybuffers").values()].filter(
      ({ namespace, deleting }) => !deleting && (resyncs || changed.has(namespace)),
    );
    changed.clear();
    for (const namespace of new Set(due.map((buffer) => buffer.namespace))) {
      await controller.reconcile(
        namespace,
        due.filter((buffer) => buffer.namespace === namespace),
      );
    }
    if (resyncs) resyncedMs = clock.now();
  }
}
