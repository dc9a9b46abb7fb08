import type { Misfit } from "../../model/misfit.ts";
import { formatAmount } from "../../model/quantity.ts";
import { PODS } from "../../model/resources.ts";
import type { Explanation } from "./phrases.ts";

/** What refused the pod: a node that exists, or the next node of a group. */
export interface Place {
  readonly name: string;
  readonly kind: "node" | "group";
}

type MisfitOf<Rule> = Extract<Misfit, { rule: Rule }>;

function explainResource({ resource, needed, free }: MisfitOf<"resource">, { name, kind }: Place): Explanation {
  if (resource === PODS) return { cause: `${name} has no pod slot left`, cure: "raise the kubelet's maxPods" };
  const needs = `the pod needs ${formatAmount(resource, needed)}`;
  const amount = free > 0 ? formatAmount(resource, free) : `no ${resource}`;
  if (kind === "node") return { cause: `${name} has ${amount} free and ${needs}`, cure: "lower the pod's requests" };
  return free > 0
    ? {
        cause: `${name} offers ${amount} after DaemonSets and ${needs}`,
        cure: "lower the pod's requests or add a group of larger nodes",
      }
    : { cause: `${name} offers ${amount} and ${needs}`, cure: `add a group whose nodes have ${resource}` };
}

function explainVolume({ claim, why }: MisfitOf<"volume">, { name }: Place): Explanation {
  switch (why) {
    case "missing":
      return { cause: `claim ${claim} is missing or being deleted`, cure: "create the PersistentVolumeClaim" };
    case "unread":
      return {
        cause: `it is not known where claim ${claim} can be mounted, as claims, volumes or storage classes were not read`,
        cure: "allow list and watch on persistentvolumeclaims, persistentvolumes and storageclasses, or add pvc,pv,sc to the dump",
      };
    case "unbound":
      return { cause: `claim ${claim} is not bound to a volume`, cure: "check its storage class and provisioner" };
    case "in-use":
      return { cause: `claim ${claim} is ReadWriteOncePod and in use`, cure: "stop the other pod that mounts it" };
    case "elsewhere":
      return {
        cause: `${name} cannot reach the volume of claim ${claim}`,
        cure: "add nodes in the volume's zone, or move the data",
      };
    case "no-provisioner":
      return {
        cause: `${name} has no volume for claim ${claim}, and none can be made there`,
        cure: "create a PersistentVolume, or check the storage class's provisioner and allowedTopologies",
      };
    case "no-capacity":
      return { cause: `${name} has too little storage for claim ${claim}`, cure: "add storage or claim less" };
  }
}

function explainSpread({ topologyKey, why, profile }: MisfitOf<"spread">, { name }: Place): Explanation {
  const source = profile === undefined ? "" : ` (a default constraint of the scheduler profile ${profile})`;
  return why === "skew"
    ? {
        cause: `${name} would make the pod's spread over ${topologyKey} too uneven${source}`,
        cure: `add room in the emptiest ${topologyKey}, or raise maxSkew`,
      }
    : {
        cause: `${name} has no label ${topologyKey}, which the pod spreads over${source}`,
        cure: `give the nodes the label ${topologyKey}`,
      };
}

/** Nothing is known against the place: Bellows lacks the objects by which to judge it. */
export const isUnread = (misfit: Misfit | undefined): boolean =>
  misfit?.rule === "volume" ? misfit.why === "unread" : misfit?.rule === "devices" && misfit.unread === true;

export function explainMisfit(misfit: Misfit, place: Place): Explanation {
  const { name } = place;
  switch (misfit.rule) {
    case "cordoned":
      return { cause: `${name} is cordoned`, cure: "uncordon it" };
    case "taint": {
      const { key, value, effect } = misfit.taint;
      return {
        cause: `${name} has the taint ${key}${value && `=${value}`}:${effect}, which the pod does not tolerate`,
        cure: `give the pod a toleration for ${key}`,
      };
    }
    case "node-selector": {
      const has = misfit.found === undefined ? `no label ${misfit.key}` : `${misfit.key}=${misfit.found}`;
      if (misfit.profile !== undefined) {
        return {
          cause: `${name} has ${has} where the scheduler profile ${misfit.profile} wants ${misfit.wanted}`,
          cure: "give the pod another schedulerName, change the profile's addedAffinity, or label a group to match",
        };
      }
      return {
        cause: `${name} has ${has} where the pod wants ${misfit.wanted}`,
        cure: `change what the pod asks of ${misfit.key}, or label a group to match`,
      };
    }
    case "node-feature":
      return {
        cause: `${name} does not declare the feature ${misfit.feature}, which the pod uses`,
        cure: "upgrade the kubelet, or turn the feature's gate on there",
      };
    case "csi-driver":
      return {
        cause: `${name} lacks the CSI driver ${misfit.driver}, which a volume of the pod needs`,
        cure: "run the driver's node plugin there",
      };
    case "host-port":
      return {
        cause: `${name} already uses host port ${misfit.port.port}/${misfit.port.protocol}`,
        cure: "choose another host port",
      };
    case "resource":
      return explainResource(misfit, place);
    case "pod-affinity":
      return {
        cause: `${name} shares no ${misfit.topologyKey} with the pods that this one must be near`,
        cure: "start those pods, or make the pod affinity a preference",
      };
    case "pod-anti-affinity":
      return {
        cause: `${name} shares its ${misfit.topologyKey} with a pod that ${misfit.theirs ? "repels this one" : "this one must avoid"}`,
        cure: `add nodes with another ${misfit.topologyKey}, or make the anti-affinity a preference`,
      };
    case "spread":
      return explainSpread(misfit, place);
    case "volume":
      return explainVolume(misfit, place);
    case "attach-limit":
      return {
        cause: `${name} can attach no more than ${misfit.limit} volumes of ${misfit.driver}`,
        cure: "use fewer volumes, or machines that attach more",
      };
    case "disk-conflict":
      return { cause: `${name} runs another pod that mounts disk ${misfit.disk}`, cure: "mount it read-only in both" };
    case "devices":
      return {
        cause: `on ${name}, claim ${misfit.claim} ${misfit.detail}`,
        cure: misfit.unread
          ? "allow list and watch on them, or add them to the dump"
          : "check the claim, or add a group with such devices; declare those of a group at zero in the policy file",
      };
  }
}
