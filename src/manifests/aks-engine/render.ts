import { stringify } from "yaml";
import { InputError } from "../../model/errors.ts";
import { CLUSTER_ROLE_RULES, type PolicyRule, ROLE_RULES } from "../rbac.ts";
import type { Addon } from "./addon.ts";
import { ADDON_NAME, COMPATIBILITY_FLAGS, DEPLOY_PARAMETERS, FIXED_FLAGS, SECRET_NAME } from "./defaults.ts";

const NAMESPACE = "kube-system";
const RBAC_GROUP = "rbac.authorization.k8s.io";
const ROOT_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt";
const DEFAULT_ADDRESS = ":8085";

// The set-up script on a master replaces each marker in the manifest with the cluster's own value.
const CREDENTIALS = [
  { variable: "ARM_SUBSCRIPTION_ID", key: "SubscriptionID", data: "<subID>" },
  { variable: "ARM_RESOURCE_GROUP", key: "ResourceGroup", data: "<rg>" },
  { variable: "ARM_TENANT_ID", key: "TenantID", data: "<tenantID>" },
  { variable: "ARM_CLIENT_ID", key: "ClientID", data: "<clientID>" },
  { variable: "ARM_CLIENT_SECRET", key: "ClientSecret", data: "<clientSec>" },
];

export interface RenderOptions {
  readonly image: string;
  /** Adds the Secret, which only a master can fill in. An API server would refuse it as it is. */
  readonly forMaster: boolean;
}

export function flagsOf({ config, pools }: Addon): string[] {
  return [
    ...Object.entries({ ...FIXED_FLAGS, ...COMPATIBILITY_FLAGS, ...config }).map(
      ([name, value]) => `--${name}=${value}`,
    ),
    ...pools.map(({ min, max, group }) => `--nodes=${min}:${max}:${group}`),
  ];
}

export function renderAddon(addon: Addon, { image, forMaster }: RenderOptions): string {
  if (forMaster && addon.vmType === "standard") {
    throw new InputError(
      "$.properties.agentPoolProfiles[0].availabilityProfile: AKS Engine refuses the addon beside availability sets; " +
        "leave out --write-model, and apply the manifest to the running cluster",
    );
  }
  const objects = [...accessObjects(addon), ...(forMaster ? [secret(addon)] : []), deployment(addon, image)];
  // Kubernetes reads YAML 1.1, in which more plain words are booleans and numbers.
  const style = { version: "1.1", aliasDuplicateObjects: false, lineWidth: 0 } as const;
  return objects.map((object) => stringify(object, style)).join("---\n");
}

function metadata({ mode }: Addon, name: string, labels: Record<string, string> = {}): object {
  return {
    name,
    namespace: NAMESPACE,
    labels: { ...labels, "kubernetes.io/cluster-service": "true", "addonmanager.kubernetes.io/mode": mode },
  };
}

function accessObjects(addon: Addon): object[] {
  const labels = { "k8s-app": ADDON_NAME, "k8s-addon": `${ADDON_NAME}.addons.k8s.io` };
  const namespaced = metadata(addon, ADDON_NAME, labels);
  const apiVersion = `${RBAC_GROUP}/v1`;
  const grant = (kind: string, meta: object, rules: readonly PolicyRule[]): object[] => [
    { apiVersion, kind, metadata: meta, rules },
    {
      apiVersion,
      kind: `${kind}Binding`,
      metadata: meta,
      roleRef: { apiGroup: RBAC_GROUP, kind, name: ADDON_NAME },
      subjects: [{ kind: "ServiceAccount", name: ADDON_NAME, namespace: NAMESPACE }],
    },
  ];
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: namespaced },
    ...grant("ClusterRole", { ...namespaced, namespace: undefined }, CLUSTER_ROLE_RULES),
    ...grant("Role", namespaced, ROLE_RULES),
  ];
}

function secret(addon: Addon): object {
  const data = { ...Object.fromEntries(CREDENTIALS.map(({ key, data }) => [key, data])), VMType: btoa(addon.vmType) };
  return { apiVersion: "v1", kind: "Secret", metadata: metadata(addon, SECRET_NAME), data };
}

function volumesOf({ managedIdentity, vmType }: Addon): { name: string; mountPath: string; source: object }[] {
  const ofHost = (name: string, path: string) => ({ name, mountPath: path, source: { hostPath: { path } } });
  const parameters = { name: "deploy-parameters", mountPath: "/var/lib/azure", source: { secret: DEPLOY_PARAMETERS } };
  return [
    ofHost("ssl-certs", ROOT_CERTIFICATES),
    ...(managedIdentity ? [ofHost("waagent", "/var/lib/waagent/")] : []),
    ...(vmType === "standard" ? [parameters] : []),
  ];
}

function deployment(addon: Addon, image: string): object {
  const labels = { app: ADDON_NAME };
  const volumes = volumesOf(addon);
  const volumeMounts = volumes.map(({ name, mountPath }) => ({ name, mountPath, readOnly: true }));
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: metadata(addon, ADDON_NAME, labels),
    spec: {
      replicas: 1,
      // On the host's network, a second pod could not open its port beside the first.
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          priorityClassName: "system-node-critical",
          serviceAccountName: ADDON_NAME,
          hostNetwork: addon.managedIdentity || undefined,
          nodeSelector: { "kubernetes.azure.com/role": "master", "kubernetes.io/os": "linux" },
          tolerations: [
            { key: "node-role.kubernetes.io/master", operator: "Equal", value: "true", effect: "NoSchedule" },
          ],
          containers: [{ ...container(addon, image), volumeMounts }],
          volumes: volumes.map(({ name, source }) => ({ name, ...source })),
        },
      },
    },
  };
}

const fromSecret = (name: string, key: string): object => ({
  name,
  valueFrom: { secretKeyRef: { name: SECRET_NAME, key } },
});

function container(addon: Addon, image: string): object {
  const { requests, limits } = addon.container;
  const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(addon.config.address ?? DEFAULT_ADDRESS) ?? [];
  const reachable = port !== undefined && ["", "0.0.0.0", "::"].includes(host ?? "");
  const probe = reachable ? { httpGet: { path: "/health-check", port: Number(port) }, timeoutSeconds: 5 } : undefined;
  return {
    name: ADDON_NAME,
    image,
    imagePullPolicy: "IfNotPresent",
    // The kubelet would expand $(NAME).
    command: ["./cluster-autoscaler", ...flagsOf(addon).map((flag) => flag.replace(/\$(?=[$(])/g, () => "$$"))],
    env: [
      { name: "ARM_CLOUD", value: addon.cloud },
      ...CREDENTIALS.map(({ variable, key }) => fromSecret(variable, key)),
      ...(addon.vmType === "vmss"
        ? [fromSecret("ARM_VM_TYPE", "VMType")]
        : [{ name: "ARM_VM_TYPE", value: addon.vmType }, fromSecret("ARM_DEPLOYMENT", "Deployment")]),
      { name: "ARM_USE_MANAGED_IDENTITY_EXTENSION", value: String(addon.managedIdentity) },
      { name: "NODE_EXTRA_CA_CERTS", value: ROOT_CERTIFICATES },
    ],
    resources: { requests, limits },
    // max-inactivity and max-failing-time act through this probe.
    livenessProbe: probe,
    // A start is slow at the addon's limit of 100m.
    startupProbe: probe && { ...probe, failureThreshold: 30 },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  };
}
