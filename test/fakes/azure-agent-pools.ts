// Availability sets for the fake of Azure: deployments, and machines whose interfaces and disks outlive them.
import type { FakeReply, FakeRequest } from "../support/fake-server.ts";
import { scratchFile } from "../support/provider-context.ts";
import { CLUSTER_KEY, clusterTemplate, expand, prefixOf } from "./azure-arm-template.ts";
import { SUBSCRIPTION } from "./azure-auth.ts";
import { failure, type LaunchError, LOCATION, RESOURCE_GROUP, same } from "./azure-model.ts";

export const FIRST_DEPLOYMENT = "prod-1804289383";

const idOf = (type: string, name: string, group = RESOURCE_GROUP.toUpperCase()) =>
  `/subscriptions/${SUBSCRIPTION}/resourceGroups/${group}/providers/Microsoft.${type}/${name}`;
const isMachine = ({ type }) => type === "Microsoft.Compute/virtualMachines";

const machineBody = ({ name, tags, state, parts: [nic, disk], instanceView }, expanded = false) => ({
  id: idOf("Compute/virtualMachines", name),
  name,
  location: LOCATION,
  tags,
  properties: {
    provisioningState: state,
    networkProfile: { networkInterfaces: [{ id: idOf("Network/networkInterfaces", nic) }] },
    storageProfile: {
      osDisk: { createOption: "FromImage", managedDisk: { id: idOf("Compute/disks", disk) } },
      dataDisks: [{ lun: 0, createOption: "Attach", managedDisk: { id: idOf("Compute/disks", "pvc-1") } }],
    },
    instanceView: expanded ? instanceView : undefined,
  },
});

const deploymentBody = ({ name, state, timestamp, error }) => ({
  name,
  properties: { provisioningState: state, timestamp, error },
});

export class FakeAgentPools {
  /** Each has `size`, and may have `sku`, `windows`, `tags` and a `launchError`. */
  readonly pools = new Map();
  machines = [];
  deployments = [];
  /** The names of the interfaces and system disks that exist. */
  readonly parts = new Set<string>();
  /** Existing or shared resources that a deployment has written again. */
  readonly overwritten: string[] = [];
  /** Azure reserves an interface for a while after its machine has gone. */
  reservesInterfaces = false;
  #frozen;
  readonly #page: (items: object[], url: URL) => FakeReply;

  constructor(page: (items: object[], url: URL) => FakeReply) {
    this.#page = page;
  }

  add(name: string, spec = {}): void {
    this.pools.set(name, { size: 0, ...spec });
    this.addMachines(name, 0, this.pools.get(name).size);
  }

  /** As `aks-engine scale` would. */
  addMachines(pool: string, first: number, end: number): void {
    const parameters = { ...this.parameters, [`${pool}Offset`]: { value: first }, [`${pool}Count`]: { value: end } };
    const template = clusterTemplate(this.pools);
    delete template.parameters[`${pool}Offset`].allowedValues;
    delete template.parameters[`${pool}Count`].allowedValues;
    for (const resource of expand({ template, parameters }).filter(isMachine)) {
      if (resource.tags.poolName === pool) this.#create(resource, "Succeeded");
    }
  }

  get parameters() {
    const ofPools = [...this.pools].flatMap(([name, { size, sku = "Standard_D4s_v5" }]) => [
      [`${name}Count`, { value: size }],
      [`${name}VMSize`, { value: sku }],
    ]);
    return { caPrivateKey: { value: CLUSTER_KEY }, location: { value: LOCATION }, ...Object.fromEntries(ofPools) };
  }

  /** Gives the path of the file, which is the same each time. */
  writeParameters(): string {
    return scratchFile("azuredeploy.parameters.json", JSON.stringify({ parameters: this.parameters }));
  }

  get env(): Record<string, string> {
    const file = this.writeParameters();
    return { ARM_VM_TYPE: "standard", ARM_DEPLOYMENT: FIRST_DEPLOYMENT, ARM_DEPLOYMENT_PARAMETERS_FILE: file };
  }

  names = (pool: string): string[] =>
    this.machines.filter(({ tags, state }) => tags.poolName === pool && state !== "Deleting").map(({ name }) => name);

  target = (pool: string): number =>
    this.names(pool).length +
    this.deployments.flatMap(({ pending = [] }) => pending).filter(({ tags }) => tags.poolName === pool).length;

  nodes = () =>
    this.machines
      .filter(({ state }) => state === "Succeeded")
      .map(({ name }) => ({
        name,
        providerID: `azure://${idOf("Compute/virtualMachines", name, RESOURCE_GROUP.toLowerCase())}`,
      }));

  freezeReads(): void {
    this.#frozen = structuredClone({ machines: this.machines, deployments: this.deployments });
  }

  settle(): void {
    this.machines = this.machines.filter(({ state }) => state !== "Deleting");
    for (const deployment of this.deployments.filter(({ pending }) => pending)) {
      const details = deployment.pending.flatMap((resource, index) => this.#launch(resource, index));
      const error =
        details.length > 0 ? { code: "DeploymentFailed", message: "At least one failed.", details } : undefined;
      Object.assign(deployment, { state: error ? "Failed" : "Succeeded", error, pending: undefined });
    }
  }

  /** Gives the deployment's account of a failure, which quotes the resource's own as JSON. */
  #launch(resource, index: number): object[] {
    const launchError: LaunchError | undefined = this.pools.get(resource.tags.poolName).launchError;
    if (!launchError || index < (launchError.after ?? 0)) {
      this.#create(resource, "Succeeded");
      return [];
    }
    const { code, message, at } = launchError;
    const instanceView = { statuses: [{ code: `ProvisioningState/failed/${code}`, level: "Error", message }] };
    if (at === "machine") this.#create(resource, "Failed", instanceView);
    const error = { code: "ResourceDeploymentFailure", message: "It failed.", details: [{ code, message }] };
    return [{ code: "Conflict", message: JSON.stringify({ status: "Failed", error }) }];
  }

  #create({ name, tags }, state: string, instanceView?: object): void {
    const prefix = prefixOf(tags.poolName, this.pools.get(tags.poolName));
    const parts = [`${prefix}nic-${name.slice(prefix.length)}`, `${name}_OsDisk_1`];
    for (const part of parts) this.parts.add(part);
    this.machines.push({ name, tags, state, parts, instanceView });
  }

  answerOf(operation: string, { url, body }: FakeRequest, name: string): (() => FakeReply) | undefined {
    if (this.pools.size === 0) return undefined;
    const { machines, deployments } = this.#frozen ?? this;
    const found = (items, answer) => () => {
      const item = items.find((each) => same(each.name, name));
      return item ? answer(item) : failure(404, "ResourceNotFound", `${name} was not found.`);
    };
    return {
      "GET virtualMachines": () =>
        url.searchParams.has("$expand")
          ? failure(400, "BadRequest", "An instance view needs a scale set filter.")
          : this.#page(
              machines.map((machine) => machineBody(machine)),
              url,
            ),
      "GET virtualMachines NAME": found(machines, (machine) => ({
        body: machineBody(machine, url.searchParams.has("$expand")),
      })),
      "DELETE virtualMachines NAME": () => {
        const machine = this.machines.find((each) => same(each.name, name));
        if (!machine) return { status: 204 };
        machine.state = "Deleting";
        return { status: 202, headers: { location: url.href } };
      },
      "DELETE networkInterfaces NAME": () => this.#deletePart(name, this.reservesInterfaces),
      "DELETE disks NAME": () => this.#deletePart(name, false),
      "GET deployments": () => this.#page(deployments.map(deploymentBody), url),
      "GET deployments NAME": found(deployments, (deployment) => ({ body: deploymentBody(deployment) })),
      "POST deployments NAME exportTemplate": found([{ name: FIRST_DEPLOYMENT }], () => ({
        body: { template: clusterTemplate(this.pools) },
      })),
      "PUT deployments NAME": () => this.#deploy(name, JSON.parse(body).properties),
      "DELETE deployments NAME": () => {
        this.deployments = this.deployments.filter((each) => each.name !== name);
        return { status: 204 };
      },
    }[operation];
  }

  #deletePart(name: string, reserved: boolean): FakeReply {
    if (this.machines.some(({ parts }) => parts.includes(name))) return failure(400, "InUse", `${name} is in use.`);
    if (reserved) return failure(400, "NicReservedForAnotherVm", "Retry in 180 seconds.");
    if (!this.parts.delete(name)) throw new Error(`${name} is no part of a deleted machine`);
    return { status: 200 };
  }

  #deploy(name: string, properties): FakeReply {
    if (properties.mode !== "Incremental") throw new Error("that would delete the rest of the resource group");
    if (!/^[\w().-]{1,64}$/.test(name)) return failure(400, "InvalidDeployment", "The name is not allowed.");
    let made;
    try {
      made = expand(properties);
    } catch (error) {
      return failure(400, "InvalidTemplate", String(error));
    }
    const pending = made.filter(isMachine);
    const { code, message, at } = this.pools.get(pending[0].tags.poolName).launchError ?? {};
    if (at === "write") {
      const error = { code: "InvalidTemplateDeployment", message: "See inner errors.", details: [{ code, message }] };
      return { status: 400, body: { error } };
    }
    const existing = [...this.machines, ...this.deployments.flatMap((each) => each.pending ?? [])];
    const rewritten = made.filter((resource) => !resource.copy || existing.some((each) => each.name === resource.name));
    this.overwritten.push(...rewritten.map((resource) => resource.name));
    const deployment = { name, state: "Running", timestamp: new Date().toISOString(), pending, error: undefined };
    this.deployments.push(deployment);
    return { status: 201, body: deploymentBody({ ...deployment, state: "Accepted" }) };
  }
}
