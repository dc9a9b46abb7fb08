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
    readonly selector?: Selector;
    readonly template?: ApiPodTemplate;
  };
  readonly status?: { readonly updateRevision?: string; readonly conditions?: readonly ApiCondition[] };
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

function templateOf(controller: ApiController): WorkloadTemplate | undefined {
  const { spec, status } = controller;
  const finished = holds(status?.conditions, "Complete") || holds(status?.conditions, "Failed");
  if (!spec?.template?.spec?.containers || spec.replicas === 0 || finished) return undefined;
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

export const projectController = (controller: ApiController): Controller => ({
  key: pathOf(controller),
  replicas: controller.spec?.replicas ?? controller.spec?.parallelism ?? 1,
  selector: labelSelector(controller.spec?.selector),
  template: templateOf(controller),
});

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
