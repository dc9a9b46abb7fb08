/** What Bellows knows of the cluster's kube-scheduler: its release, its feature gates and its profiles. */
import { DEFAULT_PROFILE, GKE_PACKING_PROFILE, type Profile } from "./profile.ts";

export const NEWEST_KNOWN_MINOR = 37;

export interface ControlPlane {
  /** The 35 of Kubernetes 1.35. Absent when nothing tells it. */
  readonly minor?: number | undefined;
  /** From `--feature-gates`. */
  readonly gates?: Readonly<Record<string, boolean>> | undefined;
  /** From `--scheduler-config-file`. */
  readonly profiles?: readonly Profile[] | undefined;
}

/** A scheduler that the file does not describe is taken to be the default one, unless it is known by its name. */
export function profileOf({ profiles }: ControlPlane, schedulerName: string): Profile {
  if (profiles) for (const profile of profiles) if (profile.schedulerName === schedulerName) return profile;
  return schedulerName === GKE_PACKING_PROFILE.schedulerName ? GKE_PACKING_PROFILE : DEFAULT_PROFILE;
}

/** For each gate that a rule asks about: the minor release from which it is on by default. */
const ON_FROM = {
  DRAConsumableCapacity: 36,
  DRADeviceBindingConditions: 36,
  DRADeviceTaintRules: 37,
  DRADeviceTaints: 36,
  DRAExtendedResource: 36,
  DRAPartitionableDevices: 36,
  DRAPrioritizedList: 34,
  GenericWorkload: Infinity,
  NodeDeclaredFeatures: 36,
  TaintTolerationComparisonOperators: Infinity,
  TopologyAwareWorkloadScheduling: Infinity,
  VolumeLimitScaling: 37,
};

export type FeatureGate = keyof typeof ON_FROM;

/** By `--feature-gates`, else by the release's default. An unknown release is taken to be the newest. */
export const gateIsOn = ({ minor = NEWEST_KNOWN_MINOR, gates }: ControlPlane, gate: FeatureGate): boolean =>
  gates?.[gate] ?? minor >= ON_FROM[gate];

/**
 * Whether `--feature-gates` turns the gate off. The API server stores a gated field only while its gate is on, so a
 * rule that finds such a field should follow it unless this is true.
 */
export const gateIsTurnedOff = ({ gates }: ControlPlane, gate: FeatureGate): boolean => gates?.[gate] === false;

/** The minor release in a version such as `v1.35.2-eks-1`. */
export function minorOf(version: unknown): number | undefined {
  const minor = typeof version === "string" ? /^v1\.(\d+)/.exec(version)?.[1] : undefined;
  return minor === undefined ? undefined : Number(minor);
}

export const newerReleaseNotice = ({ minor = 0 }: ControlPlane): string | undefined =>
  minor > NEWEST_KNOWN_MINOR
    ? `The cluster runs Kubernetes 1.${minor}, and Bellows knows the scheduling rules up to 1.${NEWEST_KNOWN_MINOR}. It follows those.`
    : undefined;
