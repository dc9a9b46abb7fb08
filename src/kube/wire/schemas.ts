/**
 * Field numbers of core/v1 for all that `project/api.ts` reads of stored pods and nodes. The rest, such as
 * managedFields, environments and commands, is skipped unread. An end-to-end test compares the result with JSON.
 */
import { inline, list, map, one, type Schema } from "./message.ts";

const METADATA: Schema = {
  1: one("name"),
  3: one("namespace"),
  5: one("uid"),
  6: one("resourceVersion"),
  8: one("creationTimestamp", "time"),
  9: one("deletionTimestamp", "time"),
  11: map("labels"),
  12: map("annotations"),
  13: list("ownerReferences", { 1: one("kind"), 3: one("name"), 5: one("apiVersion"), 6: one("controller", "bool") }),
};

const CONDITION: Schema = { 1: one("type"), 2: one("status"), 5: one("reason") };
const REQUESTS: Schema = { 2: map("requests", "quantity") };
const REQUIREMENT: Schema = { 1: one("key"), 2: one("operator"), 3: list("values") };
const LABEL_SELECTOR: Schema = { 1: map("matchLabels"), 2: list("matchExpressions", REQUIREMENT) };
const NODE_TERM: Schema = { 1: list("matchExpressions", REQUIREMENT), 2: list("matchFields", REQUIREMENT) };
const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution";

const NODE_AFFINITY: Schema = {
  1: one(REQUIRED, { 1: list("nodeSelectorTerms", NODE_TERM) }),
  2: list(PREFERRED, { 1: one("weight", "int"), 2: one("preference", NODE_TERM) }),
};

const POD_TERM: Schema = {
  1: one("labelSelector", LABEL_SELECTOR),
  2: list("namespaces"),
  3: one("topologyKey"),
  4: one("namespaceSelector", LABEL_SELECTOR),
};

const POD_AFFINITY: Schema = {
  1: list(REQUIRED, POD_TERM),
  2: list(PREFERRED, { 1: one("weight", "int"), 2: one("podAffinityTerm", POD_TERM) }),
};

const SPREAD_CONSTRAINT: Schema = {
  1: one("maxSkew", "int"),
  2: one("topologyKey"),
  3: one("whenUnsatisfiable"),
  4: one("labelSelector", LABEL_SELECTOR),
  5: one("minDomains", "int"),
  6: one("nodeAffinityPolicy"),
  7: one("nodeTaintsPolicy"),
  8: list("matchLabelKeys"),
};

const CONTAINER: Schema = {
  1: one("name"),
  6: list("ports", { 2: one("hostPort", "int"), 3: one("containerPort", "int"), 4: one("protocol"), 5: one("hostIP") }),
  8: one("resources", REQUESTS),
  // Every pod has a mount of its own name, for which no object should be made.
  9: inline({ 8: list("bindMountOptions") }),
  24: one("restartPolicy"),
  25: list("restartPolicyRules", { 1: one("action") }),
};

const VOLUME_SOURCE: Schema = {
  1: one("hostPath", {}),
  2: one("emptyDir", { 1: one("medium") }),
  3: one("gcePersistentDisk", { 1: one("pdName"), 4: one("readOnly", "bool") }),
  4: one("awsElasticBlockStore", { 1: one("volumeID"), 4: one("readOnly", "bool") }),
  8: one("iscsi", { 2: one("iqn"), 6: one("readOnly", "bool") }),
  10: one("persistentVolumeClaim", { 1: one("claimName") }),
  11: one("rbd", { 2: one("image"), 4: one("pool"), 8: one("readOnly", "bool") }),
  22: one("azureDisk", { 2: one("diskURI"), 5: one("readOnly", "bool") }),
  29: one("ephemeral", {}),
};

const POD_SPEC: Schema = {
  1: list("volumes", { 1: one("name"), 2: inline(VOLUME_SOURCE) }),
  2: list("containers", CONTAINER),
  4: one("terminationGracePeriodSeconds", "int"),
  7: map("nodeSelector"),
  10: one("nodeName"),
  11: one("hostNetwork", "bool"),
  18: one("affinity", {
    1: one("nodeAffinity", NODE_AFFINITY),
    2: one("podAffinity", POD_AFFINITY),
    3: one("podAntiAffinity", POD_AFFINITY),
  }),
  19: one("schedulerName"),
  20: list("initContainers", CONTAINER),
  22: list("tolerations", { 1: one("key"), 2: one("operator"), 3: one("value"), 4: one("effect") }),
  24: one("priorityClassName"),
  25: one("priority", "int"),
  31: one("preemptionPolicy"),
  32: map("overhead", "quantity"),
  33: list("topologySpreadConstraints", SPREAD_CONSTRAINT),
  37: one("hostUsers", "bool"),
  38: list("schedulingGates", {}),
  39: list("resourceClaims", { 1: one("name"), 3: one("resourceClaimName"), 4: one("resourceClaimTemplateName") }),
  40: one("resources", REQUESTS),
  42: one("workloadRef", { 1: one("name"), 2: one("podGroup"), 3: one("podGroupReplicaKey") }),
  43: one("schedulingGroup", { 1: one("podGroupName") }),
  44: list("evictionResponders", {}),
  // Fields of later releases are seen to be set, so that an explanation can name them.
  ...Object.fromEntries([45, 46, 47, 48, 49, 50, 51, 52].map((number) => [number, one(`(field ${number})`)])),
};

const CONTAINER_STATUS: Schema = {
  1: one("name"),
  10: map("allocatedResources", "quantity"),
  11: one("resources", REQUESTS),
};

export const POD: Schema = {
  1: one("metadata", METADATA),
  2: one("spec", POD_SPEC),
  3: one("status", {
    1: one("phase"),
    2: list("conditions", CONDITION),
    7: one("startTime", "time"),
    8: list("containerStatuses", CONTAINER_STATUS),
    10: list("initContainerStatuses", CONTAINER_STATUS),
    11: one("nominatedNodeName"),
    15: list("resourceClaimStatuses", { 1: one("name"), 2: one("resourceClaimName") }),
    19: map("allocatedResources", "quantity"),
    20: one("resources", REQUESTS),
    21: list("nodeAllocatableResourceClaimStatuses", {}),
  }),
};

export const NODE: Schema = {
  1: one("metadata", METADATA),
  2: one("spec", {
    3: one("providerID"),
    4: one("unschedulable", "bool"),
    5: list("taints", { 1: one("key"), 2: one("value"), 3: one("effect") }),
  }),
  3: one("status", {
    1: map("capacity", "quantity"),
    2: map("allocatable", "quantity"),
    4: list("conditions", { ...CONDITION, 4: one("lastTransitionTime", "time") }),
    5: list("addresses", { 2: one("address") }),
    14: list("declaredFeatures"),
  }),
};

export const LIST_METADATA: Schema = { 2: one("resourceVersion"), 3: one("continue") };

export const STATUS: Schema = { 3: one("message"), 6: one("code", "int") };
