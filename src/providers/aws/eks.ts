import { DescribeNodegroupCommand, EKSClient, type Nodegroup } from "@aws-sdk/client-eks";
import type { Labels } from "../../model/labels.ts";
import { parseTaintEffect } from "../shared/declared.ts";
import type { Service } from "./service.ts";
import type { ClientSettings } from "./session.ts";
import type { NodegroupSpec } from "./specs.ts";

function labelsOf(group: Nodegroup): Labels {
  const implied = Object.entries({
    "eks.amazonaws.com/nodegroup": group.nodegroupName,
    "eks.amazonaws.com/capacityType": group.capacityType,
    amiType: group.amiType,
    diskSize: group.diskSize?.toString(),
    k8sVersion: group.version,
  });
  return { ...Object.fromEntries(implied.flatMap(([key, value]) => (value ? [[key, value]] : []))), ...group.labels };
}

/** The EKS API. */
export class Eks {
  readonly #client: EKSClient;
  readonly #service: Service;

  constructor(settings: ClientSettings, service: Service) {
    this.#client = new EKSClient(settings);
    this.#service = service;
  }

  async nodegroup(clusterName: string, nodegroupName: string): Promise<NodegroupSpec | undefined> {
    const command = new DescribeNodegroupCommand({ clusterName, nodegroupName });
    const loss = "the labels and taints of empty managed node groups are known only from tags";
    const reply = await this.#service.detail(
      "DescribeNodegroup",
      loss,
      (http) => this.#client.send(command, http),
      true,
    );
    const group = reply.nodegroup;
    if (!group) return undefined;
    return {
      labels: labelsOf(group),
      taints: (group.taints ?? []).flatMap(({ key, value = "", effect: name = "" }) => {
        const effect = parseTaintEffect(name);
        return key && effect ? [{ key, value, effect }] : [];
      }),
      tags: group.tags ?? {},
      instanceTypes: group.instanceTypes ?? [],
      amiType: group.amiType ?? "",
      diskGib: group.diskSize,
      updating: group.status === "UPDATING",
      spot: group.capacityType === "SPOT",
    };
  }
}
