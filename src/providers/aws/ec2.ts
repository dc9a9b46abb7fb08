import type { InstanceRequirements, LaunchTemplateSpecification } from "@aws-sdk/client-auto-scaling";
import {
  DescribeImagesCommand,
  DescribeInstanceTypeOfferingsCommand,
  DescribeInstanceTypesCommand,
  DescribeLaunchTemplateVersionsCommand,
  DescribeSpotPriceHistoryCommand,
  EC2Client,
  type Filter,
  GetInstanceTypesFromInstanceRequirementsCommand,
  type InstanceRequirementsRequest,
  type InstanceTypeInfo,
} from "@aws-sdk/client-ec2";
import { MIB } from "../../model/quantity.ts";
import { accumulate, CPU, MEMORY, NVIDIA_GPU } from "../../model/resources.ts";
import { allPages } from "../shared/batch.ts";
import type { Service } from "./service.ts";
import type { ClientSettings } from "./session.ts";
import {
  AMD_GPU,
  type Architecture,
  architectureOf,
  GAUDI,
  type ImageSpec,
  type InstanceSpec,
  type LaunchSpec,
  NEURON,
  volumeSizes,
} from "./specs.ts";

const GPU_RESOURCES = new Map([
  ["amd", AMD_GPU],
  ["habana", GAUDI],
]);

function instanceSpec(info: InstanceTypeInfo): InstanceSpec {
  const resources = {
    [CPU]: (info.VCpuInfo?.DefaultVCpus ?? 0) * 1000,
    [MEMORY]: (info.MemoryInfo?.SizeInMiB ?? 0) * MIB,
  };
  for (const { Manufacturer = "", Count } of info.GpuInfo?.Gpus ?? []) {
    // A fraction of a GPU has a count of 0, and shows on the node as one.
    accumulate(resources, { [GPU_RESOURCES.get(Manufacturer.toLowerCase()) ?? NVIDIA_GPU]: Count || 1 });
  }
  for (const { Count = 0 } of info.NeuronInfo?.NeuronDevices ?? []) accumulate(resources, { [NEURON]: Count });
  const arch = architectureOf(info.ProcessorInfo?.SupportedArchitectures?.[0]);
  return { name: info.InstanceType ?? "", arch, resources };
}

/** The EC2 API. Its SDK is large, so this module is imported only when a group needs it. */
export class Ec2 {
  readonly #client: EC2Client;
  readonly #service: Service;

  constructor(settings: ClientSettings, service: Service) {
    this.#client = new EC2Client(settings);
    this.#service = service;
  }

  /** `resolve` asks for the image's id in place of a Systems Manager parameter, which takes a right to read that. */
  async launchTemplate(template: LaunchTemplateSpecification, resolve: boolean): Promise<LaunchSpec | undefined> {
    const { LaunchTemplateId, LaunchTemplateName, Version } = template;
    const command = new DescribeLaunchTemplateVersionsCommand({
      ...(LaunchTemplateId ? { LaunchTemplateId } : { LaunchTemplateName }),
      Versions: [Version || "$Default"],
      ...(resolve && { ResolveAlias: true }),
    });
    const loss = resolve
      ? "images in Systems Manager parameters are unknown"
      : "empty groups may need tags to scale from zero";
    const reply = await this.#service.detail(
      "DescribeLaunchTemplateVersions",
      loss,
      (http) => this.#client.send(command, http),
      resolve,
    );
    const { LaunchTemplateData: data, VersionNumber } = reply.LaunchTemplateVersions?.[0] ?? {};
    return (
      data && {
        version: VersionNumber?.toString(),
        instanceType: data.InstanceType,
        // The two APIs declare the same shape apart.
        requirements: data.InstanceRequirements as InstanceRequirements | undefined,
        imageId: data.ImageId,
        spot: data.InstanceMarketOptions?.MarketType === "spot",
        volumesGib: volumeSizes(data.BlockDeviceMappings),
      }
    );
  }

  async image(id: string): Promise<ImageSpec | undefined> {
    const command = new DescribeImagesCommand({ ImageIds: [id] });
    const loss = "an image's own disk size and operating system are unknown";
    const reply = await this.#service.detail("DescribeImages", loss, (http) => this.#client.send(command, http));
    const image = reply.Images?.[0];
    return (
      image && {
        name: image.Name ?? "",
        arch: architectureOf(image.Architecture),
        windows: image.Platform?.toLowerCase() === "windows",
        rootDevice: image.RootDeviceName,
        volumesGib: volumeSizes(image.BlockDeviceMappings),
      }
    );
  }

  async instanceType(name: string): Promise<InstanceSpec | undefined> {
    const found = await this.#instanceTypes([{ Name: "instance-type", Values: [name] }]);
    return found.find((type) => type.name === name);
  }

  /** The current generation's virtual machines. */
  currentInstanceTypes(): Promise<InstanceSpec[]> {
    return this.#instanceTypes([
      { Name: "current-generation", Values: ["true"] },
      { Name: "bare-metal", Values: ["false"] },
    ]);
  }

  typesMeeting(requirements: InstanceRequirements, arch: Architecture): Promise<string[]> {
    return allPages(async (NextToken) => {
      const command = new GetInstanceTypesFromInstanceRequirementsCommand({
        ArchitectureTypes: [arch === "arm64" ? "arm64" : "x86_64"],
        VirtualizationTypes: ["hvm"],
        InstanceRequirements: requirements as InstanceRequirementsRequest,
        NextToken,
      });
      const loss = "groups with instance requirements are sized by their minimums alone";
      const page = await this.#service.detail("GetInstanceTypesFromInstanceRequirements", loss, (http) =>
        this.#client.send(command, http),
      );
      return { items: page.InstanceTypes?.map(({ InstanceType = "" }) => InstanceType), next: page.NextToken };
    });
  }

  async typesOfferedIn(zone: string): Promise<Set<string>> {
    const scope = { LocationType: "availability-zone" as const, Filters: [{ Name: "location", Values: [zone] }] };
    const names = await allPages(async (NextToken) => {
      const command = new DescribeInstanceTypeOfferingsCommand({ ...scope, NextToken });
      const loss = "a group may be created for a type that its zone lacks";
      const page = await this.#service.detail("DescribeInstanceTypeOfferings", loss, (http) =>
        this.#client.send(command, http),
      );
      return { items: page.InstanceTypeOfferings?.map(({ InstanceType = "" }) => InstanceType), next: page.NextToken };
    });
    return new Set(names);
  }

  /** The price of an hour now, in the partition's currency, by instance type. */
  async spotPrices(zone: string, windows: boolean, nowMs: number): Promise<Map<string, number>> {
    const scope = { AvailabilityZone: zone, ProductDescriptions: [windows ? "Windows" : "Linux/UNIX"] };
    const history = await allPages(async (NextToken) => {
      const command = new DescribeSpotPriceHistoryCommand({ ...scope, StartTime: new Date(nowMs), NextToken });
      const page = await this.#service.detail("DescribeSpotPriceHistory", "spot prices are estimated", (http) =>
        this.#client.send(command, http),
      );
      return { items: page.SpotPriceHistory, next: page.NextToken };
    });
    const oldestFirst = history.toSorted((a, b) => Number(a.Timestamp) - Number(b.Timestamp));
    return new Map(oldestFirst.map(({ InstanceType = "", SpotPrice }) => [InstanceType, Number(SpotPrice)]));
  }

  #instanceTypes(Filters: Filter[]): Promise<InstanceSpec[]> {
    return allPages(async (NextToken) => {
      const command = new DescribeInstanceTypesCommand({ Filters, MaxResults: 100, NextToken });
      const loss = "sizes are derived from the names of instance types";
      const page = await this.#service.detail("DescribeInstanceTypes", loss, (http) =>
        this.#client.send(command, http),
      );
      return { items: page.InstanceTypes?.map(instanceSpec), next: page.NextToken };
    });
  }
}
