// The state behind the fake of Azure's scale sets, and its shape on the wire.
import type { FakeReply } from "../support/fake-server.ts";
import { SUBSCRIPTION } from "./azure-auth.ts";

export const RESOURCE_GROUP = "Prod-Nodes";
export const LOCATION = "westeurope";

export interface Vm {
  readonly number: number;
  state: "Creating" | "Succeeded" | "Failed" | "Deleting";
  instanceView?: object;
  /** Which of its set's models it was made from. */
  readonly model?: number;
  /** Further properties. */
  properties?: object;
}

export interface SetSpec {
  readonly size?: number;
  readonly sku?: string;
  readonly tags?: Record<string, string>;
  readonly zones?: string[];
  readonly flexible?: boolean;
  /** Laid over `virtualMachineProfile`. */
  readonly profile?: object;
  /** Further properties of the set. */
  readonly properties?: object;
}

export interface LaunchError {
  readonly code: string;
  readonly message: string;
  /** At the write, in its operation, there with the capacity falling back, or with machines that stay as failed. */
  readonly at: "write" | "operation" | "fall-back" | "machine";
  /** How many machines start all the same. */
  readonly after?: number;
}

export interface ScaleSet extends SetSpec {
  readonly name: string;
  capacity: number;
  vms: Vm[];
  version: number;
  /** Counts the changes of image. */
  model?: number;
  provisioningState: string;
  launchError?: LaunchError;
  unreadable?: boolean;
}

const compute = (group: string) => `/subscriptions/${SUBSCRIPTION}/resourceGroups/${group}/providers/Microsoft.Compute`;

export const liveVms = (set: ScaleSet) => set.vms.filter(({ state }) => state !== "Deleting");
export const memberIdOf = (set: ScaleSet, { number }: Vm) =>
  set.flexible ? `${set.name}_${(0xa0000000 + number).toString(16)}` : String(number);
export const setId = (set: ScaleSet, group = RESOURCE_GROUP) => `${compute(group)}/virtualMachineScaleSets/${set.name}`;
export const vmId = (set: ScaleSet, vm: Vm, group = RESOURCE_GROUP) =>
  `${set.flexible ? compute(group) : setId(set, group)}/virtualMachines/${memberIdOf(set, vm)}`;

const imageOf = (model = 0, group = RESOURCE_GROUP) => ({
  id: `${compute(group)}/galleries/nodes/images/linux/versions/1.0.${model}`,
});

export const setBody = (set: ScaleSet) => ({
  id: setId(set),
  name: set.name,
  location: LOCATION,
  tags: set.tags,
  zones: set.zones,
  etag: `"${set.version}"`,
  sku: { name: set.sku ?? "Standard_D4s_v5", tier: "Standard", capacity: set.capacity },
  properties: {
    provisioningState: set.provisioningState,
    orchestrationMode: set.flexible ? "Flexible" : "Uniform",
    upgradePolicy: { mode: "Manual" },
    virtualMachineProfile: {
      storageProfile: {
        imageReference: imageOf(set.model),
        osDisk: { createOption: "FromImage", diskSizeGB: 128, managedDisk: { storageAccountType: "Premium_LRS" } },
      },
      ...set.profile,
    },
    ...set.properties,
  },
});

/** Machines come with the resource group in capitals, as Azure often sends them. */
export const vmBody = (set: ScaleSet, vm: Vm, expanded: boolean) => ({
  id: vmId(set, vm, RESOURCE_GROUP.toUpperCase()),
  location: LOCATION,
  properties: {
    provisioningState: vm.state,
    instanceView: expanded ? vm.instanceView : undefined,
    storageProfile: { imageReference: imageOf(vm.model, RESOURCE_GROUP.toUpperCase()) },
    latestModelApplied: set.flexible ? undefined : vm.model === set.model,
    ...vm.properties,
  },
});

const sku = (name: string, capabilities: object) => ({
  resourceType: "virtualMachines",
  name,
  capabilities: Object.entries(capabilities).map(([key, value]) => ({ name: key, value: String(value) })),
});

export const SKUS = [
  { resourceType: "disks", name: "Premium_LRS" },
  sku("Standard_D4s_v5", { vCPUs: 4, MemoryGB: 16, CpuArchitectureType: "x64" }),
  sku("Standard_D4ps_v5", { vCPUs: 4, MemoryGB: 16, CpuArchitectureType: "Arm64" }),
  sku("Standard_D1_v2", { vCPUs: 1, MemoryGB: 3.5 }),
  sku("Standard_D2_v3", { vCPUs: 2, MemoryGB: 8 }),
  sku("Standard_E4s_v5", { vCPUs: 4, MemoryGB: 32 }),
  sku("Standard_E8-2s_v5", { vCPUs: 8, vCPUsAvailable: 2, MemoryGB: 64 }),
  sku("Standard_NC6s_v3", { vCPUs: 6, MemoryGB: 112, GPUs: 1 }),
  sku("Standard_NP10s", { vCPUs: 10, MemoryGB: 168, GPUs: 1 }),
];

/** The meters of Standard_D4s_v5, at invented prices. */
export const METERS = [
  ["Dsv5 Series Cloud Services", "Standard_D4s_v5", 9],
  ["Virtual Machines Dsv5 Series", "Standard_D4s_v5 Low Priority", 9],
  ["Virtual Machines Dsv5 Series Windows", "Standard_D4s_v5 Spot", 0.08],
  ["Virtual Machines Dsv5 Series Windows", "Standard_D4s_v5", 0.4],
  ["Virtual Machines Dsv5 Series", "Standard_D4s_v5 Spot", 0.04],
  ["Virtual Machines Dsv5 Series", "Standard_D4s_v5", 0.2],
].map(([productName, skuName, retailPrice]) => ({ productName, skuName, retailPrice }));

export const failure = (status: number, code: string, message: string): FakeReply => ({
  status,
  body: { error: { code, message } },
});
export const same = (a: string, b: string) => a.toLowerCase() === b.toLowerCase();
