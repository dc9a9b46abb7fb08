import type { Labels } from "../../model/labels.ts";
import type { ApiObject, ObjectMeta } from "../wire/format.ts";
import type { ApiCondition } from "./api.ts";
import { NO_LABELS, shareText } from "./share.ts";

export function nameOf({ metadata }: ApiObject): string {
  if (typeof metadata?.name !== "string" || metadata.name === "") throw new Error("metadata.name is missing");
  return metadata.name;
}

export const namespaceOf = ({ metadata }: ApiObject): string => shareText(metadata?.namespace || "default");

/** `namespace/name`. Joined, since a concatenation would keep its parts as well. */
export const pathOf = (object: ApiObject): string => [namespaceOf(object), nameOf(object)].join("/");

export function labelsIn(field: string, labels: Labels | undefined): Labels {
  if (labels == null) return NO_LABELS;
  if (typeof labels !== "object" || Array.isArray(labels)) throw new Error(`${field} is not a mapping`);
  for (const key in labels) if (typeof labels[key] !== "string") throw new Error(`${field}: ${key} is not text`);
  return labels;
}

export function timeOf(text: string | null | undefined): number | undefined {
  if (!text) return undefined;
  const ms = Date.parse(text);
  if (Number.isNaN(ms)) throw new Error(`"${text}" is not a time`);
  return ms;
}

/** "" for the core group. */
export const apiGroupOf = (apiVersion: string): string => apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));

type OwnerReference = NonNullable<ObjectMeta["ownerReferences"]>[number];

export const controllerOf = ({ metadata }: ApiObject): OwnerReference | undefined =>
  metadata?.ownerReferences?.find((owner) => owner.controller);

export const conditionOf = (conditions: readonly ApiCondition[] | undefined, type: string): ApiCondition | undefined =>
  conditions?.find((condition) => condition.type === type);

export const holds = (conditions: readonly ApiCondition[] | undefined, type: string): boolean =>
  conditionOf(conditions, type)?.status === "True";

export const oneOf = <Choice extends string>(
  choices: readonly Choice[],
  text: string | undefined,
): Choice | undefined => choices.find((choice) => choice === text);
