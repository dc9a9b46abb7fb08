/** The planner names pods by key, so that its plan can be copied. Those who act on it or report it look them up once. */
import type { Cluster } from "./cluster.ts";
import type { Action, KeyedPlan, Plan } from "./plan.ts";

function mapPods<From, To>(plan: Plan<From>, convert: (pod: From) => To): Plan<To> {
  const withPods = <Holder extends { readonly pods: readonly From[] }>(holder: Holder) => ({
    ...holder,
    pods: holder.pods.map(convert),
  });
  const mapAction = (action: Action<From>): Action<To> => {
    if (action.kind === "ask-expander") return { ...action, options: action.options.map(withPods) };
    return action.kind === "drain" ? withPods(action) : action;
  };
  return {
    ...plan,
    actions: plan.actions.map(mapAction),
    nominations: plan.nominations.map((nomination) => ({ ...nomination, pod: convert(nomination.pod) })),
    pods: plan.pods.map(withPods),
  };
}

export const withPodKeys = (plan: Plan, cluster: Cluster): KeyedPlan =>
  mapPods(plan, (pod) => (cluster.get("pods", pod.key) === pod ? pod.key : pod));

/** `cluster` must be as it was when the plan was made. */
export const resolvePods = (plan: KeyedPlan, cluster: Cluster): Plan =>
  mapPods(plan, (ref) => {
    const pod = typeof ref === "string" ? cluster.get("pods", ref) : ref;
    if (!pod) throw new Error(`The plan names the pod ${ref as string}, which is not in the cluster`);
    return pod;
  });
