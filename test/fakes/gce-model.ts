// The state behind the fake of Compute Engine, and its shape on the wire.
import { PROJECT } from "./google-auth.ts";

/** Bodies hold the real API's links, which a client must read and never follow. */
export const LINKS = `https://www.googleapis.com/compute/v1/projects/${PROJECT}`;

export interface Member {
  readonly name: string;
  currentAction: string;
  instanceStatus?: string;
  targetStatus?: string;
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
  status: { isStable: mig.unlisted === 0 && countOf(mig, "NONE") === mig.members.length },
});

export const memberBody = (mig: Mig, { name, errors, ...state }: Member) => ({
  ...state,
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

export const MACHINE_TYPES = [
  type("e2-medium", 2, 4, { isSharedCpu: true }),
  type("e2-standard-8", 8, 32),
  type("n1-standard-4", 4, 15),
  type("n1-ultramem-40", 40, 961, { deprecated: { state: "DEPRECATED" } }),
  type("n2-standard-4", 4, 16),
  type("n2-standard-16", 16, 64),
  type("n4-standard-4", 4, 16, { architecture: "X86_64" }),
  type("t2a-standard-4", 4, 16),
  type("c4a-standard-4", 4, 16, { architecture: "ARM64" }),
  type("g2-standard-24", 24, 96, { accelerators: [{ guestAcceleratorType: "nvidia-l4", guestAcceleratorCount: 2 }] }),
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

/** The rates are invented; the descriptions follow the catalog's. */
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
];
