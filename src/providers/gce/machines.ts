import type { compute_v1 } from "@googleapis/compute/build/v1.js";
import { MIB } from "../../model/quantity.ts";
import { lastSegment } from "./names.ts";

export interface Accelerator {
  /** Such as `nvidia-tesla-t4`. */
  readonly type: string;
  readonly count: number;
}

export interface Machine {
  readonly name: string;
  /** Such as `n2d`. */
  readonly family: string;
  readonly cpus: number;
  readonly memoryBytes: number;
  readonly arch: "amd64" | "arm64";
  readonly custom: boolean;
  readonly sharedCore: boolean;
  /** Those that come with the type. */
  readonly accelerators: readonly Accelerator[];
  readonly bundledSsdCount: number;
}

const CUSTOM = /^(?:([a-z\d]+)-)?custom-(\d+|micro|small|medium)-(\d+)(?:-ext)?$/;
const SHARED_CORE_CPUS = 2;

// Older types do not state their architecture. Arm families end in "a", such as t2a and c4a.
const archOf = (family: string, stated?: string | null): Machine["arch"] =>
  (stated ? stated === "ARM64" : /^[a-z]\d+a$/.test(family)) ? "arm64" : "amd64";

/** The name of a custom type tells its size: `n2-custom-2-2816`. */
export function parseCustomType(name: string): Machine | undefined {
  const [, family = "n1", cpus, mebibytes] = CUSTOM.exec(name) ?? [];
  if (cpus === undefined) return undefined;
  const sharedCore = Number.isNaN(Number(cpus));
  return {
    name,
    family,
    cpus: sharedCore ? SHARED_CORE_CPUS : Number(cpus),
    memoryBytes: Number(mebibytes) * MIB,
    arch: archOf(family),
    custom: true,
    sharedCore,
    accelerators: [],
    bundledSsdCount: 0,
  };
}

export const acceleratorOf = (type: string | null | undefined, count: number | null | undefined): Accelerator => ({
  type: lastSegment(type ?? ""),
  count: count ?? 0,
});

export function machineOf(type: compute_v1.Schema$MachineType): Machine {
  const name = type.name ?? "";
  const [family = ""] = name.split("-");
  return {
    name,
    family,
    cpus: type.guestCpus ?? 0,
    memoryBytes: (type.memoryMb ?? 0) * MIB,
    arch: archOf(family, type.architecture),
    custom: false,
    sharedCore: type.isSharedCpu ?? false,
    accelerators: (type.accelerators ?? []).map((each) =>
      acceleratorOf(each.guestAcceleratorType, each.guestAcceleratorCount),
    ),
    bundledSsdCount: type.bundledLocalSsds?.partitionCount ?? 0,
  };
}
