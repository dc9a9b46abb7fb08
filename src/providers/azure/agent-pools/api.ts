import type { VirtualMachine } from "@azure/arm-compute";
import { type DeploymentProperties, ResourceManagementClient } from "@azure/arm-resources";
import { type Arm, begin, collect, forceIfAllowed } from "../arm.ts";
import { ArmError, type ArmErrorBody } from "../errors.ts";
import type { ArmTemplate, Source } from "./arm-template.ts";

export interface Deployment {
  readonly name: string;
  readonly state: "running" | "succeeded" | "failed";
  readonly changedMs: number;
  readonly error?: ArmErrorBody | undefined;
}

const NETWORK_API_VERSION = "2023-09-01";
const DISK_API_VERSION = "2023-04-02";

/** This client polls once as soon as a write is accepted. That the poll fails must not read as a refusal. */
async function submit(
  abortSignal: AbortSignal,
  start: (options: { abortSignal: AbortSignal; onResponse(): void }) => Promise<unknown>,
): Promise<void> {
  let accepted = false;
  try {
    await start({ abortSignal, onResponse: () => void (accepted = true) });
  } catch (error) {
    if (!accepted) throw error;
  }
}

function unlessGone(error: unknown): undefined {
  if (error instanceof ArmError && error.status === 404) return undefined;
  throw error;
}

/** The machines and deployments of one resource group. */
export class PoolApi {
  readonly #arm: Arm;
  readonly #group: string;
  readonly #client: ResourceManagementClient;

  constructor(arm: Arm) {
    const { config, credential, options } = arm;
    this.#arm = arm;
    this.#group = config.resourceGroup;
    const credentialScopes = config.scope;
    this.#client = new ResourceManagementClient(credential, config.subscriptionId, { ...options, credentialScopes });
  }

  machines(abortSignal: AbortSignal): Promise<VirtualMachine[]> {
    return collect(this.#arm.compute.virtualMachines.list(this.#group, { abortSignal }));
  }

  /** The list gives no instance view for machines outside scale sets. */
  withInstanceView(name: string, abortSignal: AbortSignal): Promise<VirtualMachine | undefined> {
    const options = { abortSignal, expand: "instanceView" as const };
    return this.#arm.compute.virtualMachines.get(this.#group, name, options).catch(unlessGone);
  }

  async deleteMachine(name: string, signal: AbortSignal): Promise<void> {
    const { compute, config } = this.#arm;
    await forceIfAllowed(config.forceDelete, (forceDeletion) =>
      begin(signal, (options) => compute.virtualMachines.delete(this.#group, name, { ...options, forceDeletion })),
    ).catch(unlessGone);
  }

  /** Deletes a network interface or a managed disk. */
  async deletePart(id: string, signal: AbortSignal): Promise<void> {
    const version = /\/networkInterfaces\//i.test(id) ? NETWORK_API_VERSION : DISK_API_VERSION;
    const path = id.replace(/^\//, "");
    await submit(signal, (options) => this.#client.resources.beginDeleteById(path, version, options)).catch(unlessGone);
  }

  async template(deployment: string, abortSignal: AbortSignal): Promise<ArmTemplate> {
    return (await this.#client.deployments.exportTemplate(this.#group, deployment, { abortSignal })).template ?? {};
  }

  async deployments(abortSignal: AbortSignal): Promise<Deployment[]> {
    const deployments: Deployment[] = [];
    for await (const each of this.#client.deployments.listByResourceGroup(this.#group, { abortSignal })) {
      const { provisioningState = "", timestamp, error } = each.properties ?? {};
      const failed = /^(Failed|Canceled)$/i.test(provisioningState);
      const ended = failed || /^(Succeeded|Delet)/i.test(provisioningState);
      const state = failed ? "failed" : ended ? "succeeded" : "running";
      deployments.push({ name: each.name ?? "", state, changedMs: timestamp?.getTime() ?? 0, error });
    }
    return deployments;
  }

  /** Incremental, since a complete deployment deletes all that its template lacks. */
  deploy(name: string, source: Source, signal: AbortSignal): Promise<void> {
    const properties = { ...source, mode: "Incremental" } as DeploymentProperties;
    return submit(signal, (options) =>
      this.#client.deployments.beginCreateOrUpdate(this.#group, name, { properties }, options),
    );
  }

  /** Removes it from the history. What it made stays. */
  deleteDeployment(name: string, signal: AbortSignal): Promise<void> {
    return submit(signal, (options) => this.#client.deployments.beginDelete(this.#group, name, options));
  }
}
