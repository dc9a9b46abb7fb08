/** The overview of the pods of one workload or namespace, and of the nodes that they run on. */
import type { Plan } from "../model/plan.ts";
import type { Pod } from "../model/pod.ts";
import { billOf } from "../report/cost/bill.ts";
import { counted, dollars } from "../report/wording/phrases.ts";
import { type Overview, overviewOf, showCauses } from "./overview.ts";
import type { Situation } from "./situation.ts";
import type { Subject } from "./subject.ts";
import type { Page } from "./views/page.ts";
import { podsOf, replicasOf, workloadText } from "./workloads.ts";

export interface WorkloadAnswer extends Overview {
  /** `Kind namespace/name`, or `Namespace name`. */
  readonly workload: string;
  /** Absent where its controller was not read, or has no number of replicas. */
  readonly wanted?: number | undefined;
  readonly placed: number;
  readonly waiting: number;
  /** Its share of the price of its nodes. */
  readonly perHour: number;
}

export function answerWorkload(
  { snapshot: { cluster }, nowMs }: Situation,
  plan: Plan,
  subject: Subject,
): WorkloadAnswer {
  const isNamespace = subject.kind === "Namespace";
  const isInIt = ({ shape, phase }: Pod): boolean => shape.namespace === subject.name && phase !== "finished";
  const own = new Set(isNamespace ? [...cluster.all("pods").values()].filter(isInIt) : podsOf(cluster, subject));
  const places = [...own].flatMap(({ nodeName }) => nodeName ?? []);
  const hosts = new Set(places);
  const hasItsKey = ({ key }: { readonly key: string }): boolean => isNamespace && key.startsWith(`${subject.name}/`);
  const narrowed: Plan = {
    ...plan,
    pods: plan.pods.map((verdict) => ({ ...verdict, pods: verdict.pods.filter((pod) => own.has(pod)) })),
    nodes: new Map([...plan.nodes].filter(([name]) => hosts.has(name))),
    batch: {
      requests: plan.batch.requests.filter(({ request }) => hasItsKey(request)),
      buffers: plan.batch.buffers.filter(({ buffer }) => hasItsKey(buffer)),
    },
  };
  const { charges } = billOf(cluster, narrowed, (pod) => String(own.has(pod)));
  return {
    workload: isNamespace ? `Namespace ${subject.name}` : workloadText(subject),
    wanted: subject.kind === "Job" ? undefined : replicasOf(cluster, subject),
    placed: places.length,
    waiting: own.size - places.length,
    perHour: charges.find(({ name }) => name === "true")?.perHour ?? 0,
    ...overviewOf(narrowed, nowMs, cluster),
  };
}

export function showWorkload(page: Page, answer: WorkloadAnswer): void {
  const { workload, wanted = 0, placed, waiting, perHour } = answer;
  page.heading(`${workload} has ${counted(placed, "pod")} on nodes, and ${waiting || "none"} waiting.`);
  if (placed > 0) page.line(`Its share of those nodes costs ${dollars(perHour)} an hour.`);
  if (wanted > placed + waiting) {
    page.blank().line(`It wants ${counted(wanted, "pod")}, and its controller has not created them all.`);
    page.item(
      "Cure: ",
      "read its events for a ResourceQuota, an admission webhook or a pod that is not ready.",
      "green",
    );
  }
  showCauses(page, answer);
}
