// The state behind the fake of Compute Engine, and its shape on the wire.
import { PROJECT } from "./google-auth.ts";

/** Bodies hold the real API's links, which a client must read and never follow. */
export const LINKS = `https://www.googleapis.com/compute/v1/projects/${PROJECT}`;

export interface Member {
  readonly name: string;
  currentAction: string;
  instanceStatus?: string;
  targetStatus?: string;
  /** The one that it was made from. */
  template?: string;
  scheduling?: { terminationTimestamp: string };
  errors?: { code: string; message: string }[];
}

export interface Mig {
  readonly name: string;
  readonly zone: string;
  instanceTemplate: string;
  description?: string;
  members: Member[];
  /** Part of the target that has no member yet. */
  unlisted: number;
  /** The error that each launch ends in. */
  launchError?: { code: string; message: string };
  unreadable?: boolean;
  /** Further fields of the resource. */
  extra?: object;
}

const countOf = (mig: Mig, action: string) =>
  mig.members.filter(({ currentAction }) => currentAction === action).length;
export const liveMembers = (mig: Mig) => mig.members.filter(({ currentAction }) => currentAction !== "DELETING");
export const sizeOf = (mig: Mig, status?: string) =>
  liveMembers(mig).filter(({ targetStatus }) => targetStatus === status).length + (status ? 0 : mig.unlisted);

export const managerBody = (mig: Mig) => ({
  ...mig.extra,
  id: "8423390127745301234",
  name: mig.name,
  description: mig.description,
  zone: `${LINKS}/zones/${mig.zone}`,
  selfLink: `${LINKS}/zones/${mig.zone}/instanceGroupManagers/${mig.name}`,
  baseInstanceName: mig.name,
  instanceTemplate: mig.instanceTemplate,
  targetSize: sizeOf(mig),
  targetSuspendedSize: sizeOf(mig, "SUSPENDED"),
  targetStoppedSize: sizeOf(mig, "STOPPED"),
  currentActions: {
    none: countOf(mig, "NONE"),
    creating: countOf(mig, "CREATING"),
    recreating: countOf(mig, "RECREATING"),
    deleting: countOf(mig, "DELETING"),
  },
  status: {
    isStable: mig.unlisted === 0 && countOf(mig, "NONE") === mig.members.length,
    versionTarget: { isReached: mig.members.every(({ template }) => template === mig.instanceTemplate) },
  },
});

export const memberBody = (mig: Mig, { name, errors, template, ...state }: Member) => ({
  ...state,
  version: state.currentAction === "DELETING" ? undefined : { instanceTemplate: template },
  instance: `${LINKS}/zones/${mig.zone}/instances/${name}`,
  lastAttempt: errors && { errors: { errors } },
});

export interface TemplateSpec {
  readonly machineType?: string;
  readonly kubeEnv?: string;
  readonly diskGb?: number;
  /** Further instance properties. */
  readonly properties?: object;
}

export const templateBody = ({ machineType = "n2-standard-4", kubeEnv, diskGb = 100, properties }: TemplateSpec) => ({
  properties: {
    machineType,
    disks: [
      { boot: true, type: "PERSISTENT", initializeParams: { diskSizeGb: String(diskGb), diskType: "pd-balanced" } },
    ],
    metadata: { items: kubeEnv === undefined ? [] : [{ key: "kube-env", value: kubeEnv }] },
    ...properties,
  },
});

const type = (name: string, guestCpus: number, gib: number, more = {}) => ({
  name,
  guestCpus,
  memoryMb: gib * 1024,
  ...more,
});

const gpus = (guestAcceleratorType: string, guestAcceleratorCount: number) => ({
  accelerators: [{ guestAcceleratorType, guestAcceleratorCount }],
});

export const MACHINE_TYPES = [
  type("f1-micro", 1, 0.6, { isSharedCpu: true }),
  type("e2-small", 2, 2, { isSharedCpu: true }),
  type("e2-medium", 2, 4, { isSharedCpu: true }),
  type("e2-standard-8", 8, 32),
  type("n1-standard-4", 4, 15),
  type("n1-ultramem-40", 40, 961, { deprecated: { state: "DEPRECATED" } }),
  type("n2-standard-4", 4, 16),
  type("n2-standard-16", 16, 64),
  type("n4-standard-4", 4, 16, { architecture: "X86_64" }),
  type("t2a-standard-4", 4, 16),
  type("c4a-standard-4", 4, 16, { architecture: "ARM64" }),
  type("g2-standard-24", 24, 96, gpus("nvidia-l4", 2)),
  type("g4-standard-48", 48, 180, gpus("nvidia-rtx-pro-6000", 1)),
  type("a3-highgpu-8g", 208, 1872, gpus("nvidia-h100-80gb", 8)),
  type("a3-megagpu-8g", 208, 1872, gpus("nvidia-h100-mega-80gb", 8)),
  type("a3-ultragpu-8g", 224, 2952, gpus("nvidia-h200-141gb", 8)),
  type("a4-highgpu-8g", 224, 3968, gpus("nvidia-b200", 8)),
  type("m1-ultramem-40", 40, 961),
  type("m2-ultramem-208", 208, 5888),
];

const sku = (description: string, dollars: number, region = "europe-west4") => ({
  description,
  category: { usageType: description.includes("Preemptible") ? "Preemptible" : "OnDemand" },
  serviceRegions: [region],
  pricingInfo: [
    {
      pricingExpression: {
        tieredRates: [{ unitPrice: { units: String(Math.floor(dollars)), nanos: Math.round((dollars % 1) * 1e9) } }],
      },
    },
  ],
});

const inAmericas = (rates: Record<string, number>) =>
  Object.entries(rates).map(([item, dollars]) => sku(`${item} running in Americas`, dollars, "us-central1"));

/** The descriptions follow the catalog's. The rates are invented, but those of the Americas are near the list's. */
export const SKUS = [
  sku("N2 Instance Core running in Netherlands", 0.03),
  sku("N2 Instance Ram running in Netherlands", 0.004),
  sku("N2 Custom Instance Core running in Netherlands", 0.04),
  sku("N2 Custom Instance Ram running in Netherlands", 0.008),
  sku("N2 Custom Extended Instance Ram running in Netherlands", 9),
  sku("N2 Sole Tenancy Instance Core running in Netherlands", 9),
  sku("N2 Instance Core running in Americas", 9, "us-central1"),
  sku("Spot Preemptible N2 Instance Core running in Netherlands", 0.01),
  sku("Spot Preemptible N2 Instance Ram running in Netherlands", 0.001),
  sku("N1 Predefined Instance Core running in Netherlands", 0.05),
  sku("N1 Predefined Instance Ram running in Netherlands", 0.002),
  sku("Nvidia Tesla T4 GPU running in Netherlands", 1.25),
  sku("Nvidia Tesla T4 GPU attached to Spot Preemptible VMs running in Netherlands", 0.1),
  sku("Balanced PD Capacity in Netherlands", 0.073),
  sku("Regional Balanced PD Capacity in Netherlands", 9),
  ...inAmericas({
    "Micro Instance with burstable CPU": 0.0076,
    "E2 Instance Core": 0.021811,
    "E2 Instance Ram": 0.002923,
    "A3 Instance Core": 0.0255,
    "A3 Instance Ram": 0.0022,
    "A3Plus Instance Core": 0.0269,
    "A3Plus Instance Ram": 0.0023,
    "A3Ultra Instance Core": 0.02,
    "A3Ultra Instance Ram": 0.002,
    "G4 Instance Core": 0.05,
    "G4 Instance Ram": 0.006,
    "Memory-optimized Instance Core": 0.0348,
    "Memory-optimized Instance Ram": 0.0051,
    "Memory Optimized Upgrade Premium for Memory-optimized Instance Core": 0.0045,
    "Memory Optimized Upgrade Premium for Memory-optimized Instance Ram": 0.0007,
    "Nvidia H100 80GB GPU": 9.8,
    "Nvidia H100 80GB Plus GPU": 10.34,
    "Nvidia H100 80GB Mega GPU attached to Spot Preemptible VMs": 3,
    "Spot Preemptible A3Plus Instance Core": 0.01,
    "Spot Preemptible A3Plus Instance Ram": 0.001,
    "H200 141GB GPU": 9.31,
    "RTX 6000 96GB": 1.1,
    "A4 Nvidia B200 (1 gpu slice)": 16.11,
  }),
  // A few spot SKUs are filed as on demand.
  {
    ...sku("Spot Preemptible E2 Instance Core running in Americas", 0.007, "us-central1"),
    category: { usageType: "OnDemand" },
  },
];
