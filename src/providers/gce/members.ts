/** What a managed instance group says of its members: their state, their template and their announced end. */
import type { Group, Instance, Interruption } from "../../model/group.ts";
import { NOTICE_LEAD_MS } from "../shared/notices.ts";
import type { Manager, Member } from "./api.ts";
import { failureOf } from "./errors.ts";
import { lastSegment, parseInstanceUrl, providerIdOf } from "./names.ts";

/** A member, with the facts whose meaning depends on its group and on the time. */
export interface Listed extends Instance {
  readonly templateName: string | undefined;
  readonly stopping: boolean;
  /** NaN when its run has no limit. */
  readonly endsMs: number;
}

const STATES: Record<string, Instance["state"]> = {
  CREATING: "creating",
  CREATING_WITHOUT_RETRIES: "creating",
  RECREATING: "creating",
  DELETING: "deleting",
  ABANDONING: "deleting",
};

export function instancesOf(member: Member): Listed[] {
  const { currentAction, instanceStatus, targetStatus, scheduling, version } = member;
  const ref = parseInstanceUrl(member.instance ?? "");
  if (!ref || targetStatus === "STOPPED") return [];
  const state = STATES[currentAction ?? ""] ?? "running";
  const listed = {
    id: ref.name,
    providerId: providerIdOf(ref),
    likelyNodeName: ref.name,
    state,
    failure: state === "creating" ? failureOf(member) : undefined,
    templateName: lastSegment(version?.instanceTemplate ?? "") || undefined,
    stopping: instanceStatus === "PENDING_STOP" || instanceStatus === "STOPPING",
    endsMs: Date.parse(scheduling?.gracefulShutdownTimestamp ?? scheduling?.terminationTimestamp ?? ""),
  };
  return [listed];
}

/** During a canary, new machines may get either of two. */
function templateNamesOf({ versions, instanceTemplate }: Manager): string[] {
  const whole = versions?.find(({ targetSize }) => targetSize?.percent === 100);
  const used = whole ? [whole] : versions?.filter(({ targetSize }) => (targetSize?.fixed ?? targetSize?.percent) !== 0);
  return (used?.length ? used : [{ instanceTemplate }]).flatMap(
    (each) => lastSegment(each.instanceTemplate ?? "") || [],
  );
}

function interruptionOf(
  { state, stopping, endsMs }: Listed,
  mayBePreempted: boolean,
  nowMs: number,
): Interruption | undefined {
  if (state === "deleting") return undefined;
  if (nowMs >= endsMs - NOTICE_LEAD_MS) return { cause: "the end of its run time", reclaimed: false };
  return stopping ? { cause: mayBePreempted ? "a preemption" : "a shutdown", reclaimed: mayBePreempted } : undefined;
}

export function membersOf(
  manager: Manager,
  listed: readonly Listed[],
  spot: boolean,
  nowMs: number,
): Pick<Group, "instances" | "revision" | "rollingItself"> {
  const names = templateNamesOf(manager);
  const isOutdated = ({ templateName }: Listed): boolean | undefined =>
    templateName === undefined || names.length === 0 ? undefined : !names.includes(templateName);
  // A member states its intended template, so the last ones of a roll look current before they are.
  const { versionTarget, allInstancesConfig } = manager.status ?? {};
  const isBehind = versionTarget?.isReached === false || allInstancesConfig?.effective === false;
  const rolls = manager.updatePolicy?.type === "PROACTIVE" && (isBehind || listed.some(isOutdated));
  return {
    instances: listed.map((member) => {
      const { templateName: _name, stopping: _stopping, endsMs: _endsMs, ...instance } = member;
      return { ...instance, outdated: isOutdated(member), interruption: interruptionOf(member, spot && !rolls, nowMs) };
    }),
    revision: names.toSorted().join() || undefined,
    rollingItself: rolls ? "its update policy is PROACTIVE" : undefined,
  };
}
