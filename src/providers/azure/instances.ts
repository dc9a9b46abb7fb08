import type { InstanceViewStatus } from "@azure/arm-compute";
import type { Instance, Interruption, LaunchFailure } from "../../model/group.ts";
import type { Node } from "../../model/node.ts";
import type { Machine } from "./api.ts";
import type { AzureConfig } from "./config.ts";
import { failureOf } from "./errors.ts";

type FailureRules = Pick<AzureConfig, "fastDelete" | "scriptErrors">;

const FAILED = /^ProvisioningState\/failed\/?/i;

/** The extension that sets a node up, in a scale set and in an availability set. */
const SETUP_SCRIPT = /^(vmssCSE|cse(-agent-)?\d+)$/;

const isError = ({ level }: InstanceViewStatus): boolean => level === "Error";

/** `Failed` is also the state of a healthy machine whose last update failed, so it alone proves nothing. */
function launchFailureOf({ provisioningState, instanceView }: Machine, rules: FailureRules): LaunchFailure | undefined {
  if (provisioningState !== "Failed" || !instanceView) return undefined;
  const script = instanceView.extensions?.find(({ name = "" }) => SETUP_SCRIPT.test(name))?.statuses?.find(isError);
  if (rules.scriptErrors && script)
    return { kind: "other", code: "VMExtensionProvisioningFailed", message: script.message ?? "" };

  const statuses = instanceView.statuses ?? [];
  if (statuses.some(({ code = "" }) => /^PowerState\/(running|starting)$/i.test(code))) return undefined;
  const { code = "", message = "" } = statuses.find((status) => FAILED.test(status.code ?? "")) ?? {};
  const failure = failureOf({ code: code.replace(FAILED, ""), message });
  if (failure.kind !== "other") return failure;
  return rules.fastDelete ? { kind: "capacity", code: "provisioning-state-failed", message } : undefined;
}

/** The id is `SET/NUMBER`, or `SET/NAME` in a Flexible set, in lower case: Azure varies the case between calls. */
export function instancesOf(setName: string, machine: Machine, rules: FailureRules): Instance[] {
  if (!machine.id) return [];
  const id = `${setName}${machine.id.slice(machine.id.lastIndexOf("/"))}`.toLowerCase();
  const providerId = `azure://${machine.id.replace(/(?<=\/resourceGroups\/)[^/]+/i, (group) => group.toLowerCase())}`;
  if (machine.provisioningState === "Deleting") return [{ id, providerId, state: "deleting" }];
  const failure = launchFailureOf(machine, rules);
  return [
    { id, providerId, state: failure || machine.provisioningState === "Creating" ? "creating" : "running", failure },
  ];
}

/** Of the policies for an evicted spot machine, `Deallocate` leaves it in its set. */
export function evictionOf({ provisioningState, instanceView }: Machine): Interruption | undefined {
  const isOff = instanceView?.statuses?.some(({ code = "" }) => /^PowerState\/deallocat(ing|ed)$/i.test(code));
  return isOff && provisioningState !== "Deleting" ? { cause: "a spot eviction", reclaimed: true } : undefined;
}

/** A machine that became a node did not fail to launch, whatever has befallen it since. */
export function sparingNodes(instances: readonly Instance[], nodes: ReadonlyMap<string, Node>): readonly Instance[] {
  if (!instances.some(({ failure }) => failure)) return instances;
  const joined = new Set([...nodes.values()].map(({ providerId }) => providerId.toLowerCase()));
  return instances.map((instance) =>
    instance.failure && joined.has(instance.providerId?.toLowerCase() ?? "")
      ? { ...instance, state: "running", failure: undefined }
      : instance,
  );
}

/** What the API calls the machine within its set. */
export const memberIdOf = ({ id }: Instance): string => id.slice(id.indexOf("/") + 1);
