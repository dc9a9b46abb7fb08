import type {
  ComputeManagementClient,
  VirtualMachine,
  VirtualMachineScaleSet,
  VirtualMachineScaleSetVM,
} from "@azure/arm-compute";
import { createPipelineRequest, type HttpClient } from "@azure/core-rest-pipeline";
import { type Arm, begin, collect, forceIfAllowed } from "./arm.ts";
import type { AzureConfig } from "./config.ts";
import type { ArmErrorBody } from "./errors.ts";

export type ScaleSet = VirtualMachineScaleSet;
export type Machine = VirtualMachineScaleSetVM | VirtualMachine;

export interface OperationState {
  readonly status?: string;
  readonly error?: ArmErrorBody;
}

/** The scale sets of one resource group. */
export class ScaleSetApi {
  readonly #config: AzureConfig;
  readonly #client: ComputeManagementClient;
  readonly #http: HttpClient;

  constructor({ config, compute, options }: Arm) {
    this.#config = config;
    this.#client = compute;
    this.#http = options.httpClient;
  }

  list(abortSignal: AbortSignal): Promise<ScaleSet[]> {
    return collect(this.#client.virtualMachineScaleSets.list(this.#config.resourceGroup, { abortSignal }));
  }

  get(name: string, abortSignal: AbortSignal): Promise<ScaleSet> {
    return this.#client.virtualMachineScaleSets.get(this.#config.resourceGroup, name, { abortSignal });
  }

  machines(set: ScaleSet, abortSignal: AbortSignal): Promise<Machine[]> {
    const { resourceGroup } = this.#config;
    const options = { abortSignal, expand: "instanceView" };
    if (set.orchestrationMode !== "Flexible") {
      return collect(this.#client.virtualMachineScaleSetVMs.list(resourceGroup, set.name ?? "", options));
    }
    const filter = `'virtualMachineScaleSet/id' eq '${set.id}'`;
    return collect(this.#client.virtualMachines.list(resourceGroup, { ...options, filter }));
  }

  /** A patch, which unlike a put cannot bring back a deleted set or undo another's edit. */
  setCapacity(set: ScaleSet, capacity: number, signal: AbortSignal): Promise<string | undefined> {
    const { resourceGroup, etags } = this.#config;
    const condition = etags && set.etag ? { ifMatch: set.etag } : {};
    const patch = { sku: { ...set.sku, capacity } };
    return begin(signal, (options) =>
      this.#client.virtualMachineScaleSets.update(resourceGroup, set.name ?? "", patch, { ...options, ...condition }),
    );
  }

  deleteMachines(set: ScaleSet, instanceIds: string[], signal: AbortSignal): Promise<string | undefined> {
    const { resourceGroup, forceDelete } = this.#config;
    const send = (forceDeletion: boolean) =>
      begin(signal, (options) =>
        this.#client.virtualMachineScaleSets.deleteInstances(
          resourceGroup,
          set.name ?? "",
          { instanceIds },
          { ...options, forceDeletion },
        ),
      );
    return forceIfAllowed(forceDelete, send);
  }

  async operation(url: string, abortSignal: AbortSignal): Promise<OperationState> {
    const response = await this.#client.pipeline.sendRequest(this.#http, createPipelineRequest({ url, abortSignal }));
    return JSON.parse(response.bodyAsText ?? "{}") as OperationState;
  }
}
