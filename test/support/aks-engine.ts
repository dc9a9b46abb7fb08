import { parseAllDocuments } from "yaml";

/** An API model with a Linux and a Windows pool. The parts lie over the addon, its kubernetesConfig and the rest. */
export function apiModel({ addon, kubernetesConfig, orchestratorProfile, properties, ...top } = {}) {
  return {
    apiVersion: "vlabs",
    ...top,
    properties: {
      orchestratorProfile: {
        ...orchestratorProfile,
        kubernetesConfig: {
          addons: [
            { name: "coredns", enabled: true, config: { "min-replicas": "2" } },
            { name: "cluster-autoscaler", enabled: true, ...addon },
          ],
          ...kubernetesConfig,
        },
      },
      masterProfile: { count: 1, dnsPrefix: "myprefix1", vmSize: "Standard_D2_v3" },
      agentPoolProfiles: [
        { name: "linux", count: 3, vmSize: "Standard_D4s_v3" },
        { name: "win", count: 2, osType: "Windows", availabilityProfile: "VirtualMachineScaleSets" },
      ],
      ...properties,
    },
  };
}

export const bounds = (name, min, max) => ({ name, config: { "min-nodes": min, "max-nodes": max } });

/** The objects of a manifest as Kubernetes would read them, and the parts of its Deployment. */
export function readManifest(text) {
  const objects = parseAllDocuments(text, { version: "1.1" }).map((document) => document.toJS());
  const pod = objects.find(({ kind }) => kind === "Deployment").spec.template.spec;
  const [container] = pod.containers;
  return { objects, pod, container, flags: container.command.slice(1) };
}

/** What a master's set-up script does to the addon's file. It encodes with `echo`, so each value ends in a newline. */
export const fillMarkers = (text, values) =>
  text.replace(/<(clientID|clientSec|subID|tenantID|rg)>/g, (_, marker) => btoa(`${values[marker]}\n`));
