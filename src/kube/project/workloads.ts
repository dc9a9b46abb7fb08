import { type Labels, labelOf } from "../../model/labels.ts";
import type {
  Budget,
  ConfigMap,
  Controller,
  DaemonSet,
  Namespace,
  Service,
  WorkloadTemplate,
} from "../../model/workloads.ts";
import type { ApiObject } from "../wire/format.ts";
import type { ApiCondition, ApiLabelSelector, ApiPodTemplate } from "./api.ts";
import { holds, labelsIn, nameOf, namespaceOf, pathOf } from "./metadata.ts";
import { labelSelector } from "./selectors.ts";
import { orNone } from "./share.ts";
import { asDaemonTemplate, projectTemplate } from "./template.ts";

interface ApiController<Selector = ApiLabelSelector> extends ApiObject {
  readonly spec?: {
    readonly replicas?: number;
    readonly parallelism?: number;
    readonly completions?: number;
    readonly suspend?: boolean;
    readonly podManagementPolicy?: string;
    readonly selector?: Selector;
    readonly template?: ApiPodTemplate;
  };
  readonly status?: {
    readonly updateRevision?: string;
    readonly succeeded?: number;
    readonly conditions?: readonly ApiCondition[];
  };
}

interface ApiBudget extends ApiObject {
  readonly spec?: { readonly selector?: ApiLabelSelector; readonly unhealthyPodEvictionPolicy?: string };
  readonly status?: {
    readonly observedGeneration?: number;
    readonly disruptionsAllowed?: number;
    readonly currentHealthy?: number;
    readonly desiredHealthy?: number;
  };
}

export const projectNamespace = (namespace: ApiObject): Namespace => ({
  key: nameOf(namespace),
  labels: { ...labelsIn("labels", namespace.metadata?.labels), "kubernetes.io/metadata.name": nameOf(namespace) },
});

export const projectService = (service: ApiObject & { readonly spec?: { readonly selector?: Labels } }): Service => ({
  key: pathOf(service),
  namespace: namespaceOf(service),
  selector: labelSelector({ matchLabels: service.spec?.selector ?? {} }) ?? [],
});

export const projectDaemonSet = (daemonSet: ApiController): DaemonSet => ({
  key: pathOf(daemonSet),
  ...projectTemplate(asDaemonTemplate(daemonSet.spec?.template ?? {}), namespaceOf(daemonSet)),
});

const isFinished = ({ status }: ApiController): boolean =>
  holds(status?.conditions, "Complete") || holds(status?.conditions, "Failed");

function templateOf(controller: ApiController): WorkloadTemplate | undefined {
  const { spec, status } = controller;
  if (!spec?.template?.spec?.containers || spec.replicas === 0 || isFinished(controller)) return undefined;
  const { shape, labels } = projectTemplate(spec.template, namespaceOf(controller));
  const { nodeName, volumes } = spec.template.spec;
  return {
    shape,
    labels,
    nodeName: nodeName || undefined,
    claims: orNone(volumes?.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? [])),
    revision: status?.updateRevision ?? labelOf(labels, "pod-template-hash") ?? labelOf(labels, "controller-uid"),
  };
}

/** The Deployment controller writes on a ReplicaSet how many pods it wants, and how many it may have at most. */
function maySurge({ metadata }: ApiController): boolean {
  const replicas = (which: string): number =>
    Number(metadata?.annotations?.[`deployment.kubernetes.io/${which}-replicas`]);
  return replicas("desired") === 1 && replicas("max") > 1;
}

export const projectController = (controller: ApiController): Controller => ({
  key: pathOf(controller),
  replicas: controller.spec?.replicas ?? controller.spec?.parallelism ?? 1,
  selector: labelSelector(controller.spec?.selector),
  template: templateOf(controller),
  ...(maySurge(controller) && { maySurge: true }),
});

const wanting = (controller: Controller, wantedAtOnce: number): Controller =>
  wantedAtOnce === controller.replicas ? controller : { ...controller, wantedAtOnce };

/** Unless it is `Parallel`, it creates a pod only once the last is ready. */
export function projectStatefulSet(statefulSet: ApiController): Controller {
  const controller = projectController(statefulSet);
  return wanting(controller, statefulSet.spec?.podManagementPolicy === "Parallel" ? controller.replicas : 0);
}

/** A Job without `completions` creates no more pods once one has succeeded. */
export function projectJob(job: ApiController): Controller {
  const controller = projectController(job);
  const succeeded = job.status?.succeeded ?? 0;
  const left = (job.spec?.completions ?? (succeeded > 0 ? 0 : Infinity)) - succeeded;
  return wanting(
    controller,
    job.spec?.suspend || isFinished(job) ? 0 : Math.max(0, Math.min(controller.replicas, left)),
  );
}

export function projectReplicationController(controller: ApiController<Labels>): Controller {
  const matchLabels = controller.spec?.selector ?? controller.spec?.template?.metadata?.labels ?? {};
  return projectController({ ...controller, spec: { ...controller.spec, selector: { matchLabels } } });
}

export function projectBudget(budget: ApiBudget): Budget {
  const { metadata, spec, status } = budget;
  return {
    key: pathOf(budget),
    namespace: namespaceOf(budget),
    selector: labelSelector(spec?.selector),
    disruptionsAllowed: status?.disruptionsAllowed ?? 0,
    currentHealthy: status?.currentHealthy ?? 0,
    desiredHealthy: status?.desiredHealthy ?? 0,
    alwaysAllowsUnready: spec?.unhealthyPodEvictionPolicy === "AlwaysAllow",
    current: (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 0),
  };
}

export const projectConfigMap = (configMap: ApiObject & { readonly data?: Labels }): ConfigMap => ({
  key: nameOf(configMap),
  data: labelsIn("data", configMap.data),
});
