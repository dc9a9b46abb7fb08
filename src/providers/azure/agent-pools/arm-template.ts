/**
 * The template that AKS Engine deploys a cluster from. It makes a pool's machines in loops, numbered from the parameter
 * POOLOffset up to but not including POOLCount.
 */
import type { VirtualMachine } from "@azure/arm-compute";
import type { Labels } from "../../../model/labels.ts";
import type { ScaleSet } from "../api.ts";
import { type Parameters, valueAt } from "./config.ts";

interface Resource {
  readonly type?: string;
  readonly copy?: { readonly name?: string; readonly count?: unknown };
  readonly dependsOn?: readonly string[];
  readonly tags?: Readonly<Record<string, unknown>>;
  readonly properties?: Pick<VirtualMachine, "osProfile" | "storageProfile">;
}

export interface ArmTemplate {
  readonly parameters?: Readonly<Record<string, { readonly defaultValue?: unknown }>>;
  readonly resources?: readonly Resource[];
}

export interface Source {
  readonly template: ArmTemplate;
  readonly parameters: Parameters;
}

/** Machine numbers, from `first` up to but not including `end`. */
export interface Range {
  readonly first: number;
  readonly end: number;
}

const isLiteral = (value: unknown): value is string => typeof value === "string" && !value.startsWith("[");

const usesOffset = (expression: unknown, pool: string): boolean =>
  String(expression).toLowerCase().includes(`('${pool}offset')`.toLowerCase());

/** What is made once for each machine: its network interface, itself, its extensions and its role assignment. */
const loopsOf = ({ resources = [] }: ArmTemplate, pool: string): Resource[] =>
  resources.filter(({ copy }) => usesOffset(copy?.count, pool));

function textOf({ template, parameters }: Source, name: string): string | undefined {
  const value = valueAt(parameters, name)?.value ?? valueAt(template.parameters, name)?.defaultValue;
  return isLiteral(value) && value !== "" ? value : undefined;
}

/** It ends the names of the cluster's resources, and tells them from another cluster's in the same resource group. */
export const nameSuffixOf = (source: Source): string | undefined => textOf(source, "nameSuffix");

const machineOf = ({ template }: Source, pool: string): Resource | undefined =>
  loopsOf(template, pool).find(({ type = "" }) => /\/virtualMachines$/i.test(type));

export const hasPool = (source: Source, pool: string): boolean => machineOf(source, pool) !== undefined;

/** The pool's next machine, in the form of a scale set. */
export function modelOf(source: Source, pool: string, usualLocation: string): ScaleSet {
  const machine = machineOf(source, pool) ?? {};
  const tags = Object.fromEntries(Object.entries(machine.tags ?? {}).filter(([, value]) => isLiteral(value))) as Labels;
  const { osProfile, storageProfile } = machine.properties ?? {};
  const { diskSizeGB, diffDiskSettings } = storageProfile?.osDisk ?? {};
  return {
    location: textOf(source, "location") ?? usualLocation,
    tags,
    sku: { name: textOf(source, `${pool}VMSize`) ?? "" },
    virtualMachineProfile: {
      ...(osProfile?.windowsConfiguration && { osProfile: { windowsConfiguration: {} } }),
      storageProfile: {
        osDisk: {
          createOption: "FromImage",
          diskSizeGB: Number(diskSizeGB) || 0,
          ...(diffDiskSettings && { diffDiskSettings }),
        },
      },
    },
  };
}

/**
 * A deployment of these machines and nothing else. The whole template would bring back deleted machines of other
 * pools, and reset the routes, security rules and load balancers that Kubernetes has added to since.
 */
export function deploymentOf({ template, parameters }: Source, pool: string, { first, end }: Range): Source {
  const loops = loopsOf(template, pool);
  const isDeployed = (dependency: string): boolean =>
    loops.some(({ copy }) => copy?.name === dependency) ||
    (usesOffset(dependency, pool) && !/Microsoft\.Storage\//i.test(dependency));
  const resources = loops.map((resource) => ({
    ...resource,
    dependsOn: (resource.dependsOn ?? []).filter(isDeployed),
  }));

  const numbers = { [`${pool}Offset`]: first, [`${pool}Count`]: end };
  const replacing = <Value>(mapping: Readonly<Record<string, Value>>, make: (value: number) => Value) =>
    Object.fromEntries([
      ...Object.entries(mapping).filter(([name]) => valueAt(numbers, name) === undefined),
      ...Object.entries(numbers).map(([name, value]) => [name, make(value)] as const),
    ]);
  // Older templates allow only numbers up to 100, which a pool with gaps passes long before it has as many machines.
  const declarations = replacing<object>(template.parameters ?? {}, () => ({ type: "int" }));
  const { outputs: _outputs, ...rest } = { outputs: undefined, ...template };
  return {
    template: { ...rest, parameters: declarations, resources },
    parameters: replacing(parameters, (value) => ({ value })),
  };
}
