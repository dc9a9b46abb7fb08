/** How AKS Engine tags and numbers a pool's machines. */
import type { VirtualMachine } from "@azure/arm-compute";
import { tagOf } from "../selection.ts";
import { poolNameOf } from "../template.ts";

/** Windows machines have a short prefix that ends in the pool's own number. The last form fits all others. */
const NAME_FORMS = [/^([\da-f]{5}[a-z]\w[a-z]9\d\d)(\d+)$/, /^([\da-f]{4}[a-z]\w[a-z]\d\d)(\d+)$/, /^(.*?)(\d+)$/];

export function parseName(name: string): { prefix: string; number: number } | undefined {
  const [, prefix, digits] = NAME_FORMS.map((form) => form.exec(name.toLowerCase())).find(Boolean) ?? [];
  return prefix === undefined ? undefined : { prefix, number: Number(digits) };
}

export function isMember(machine: VirtualMachine, pool: string, nameSuffix: string | undefined): boolean {
  const { tags = {}, virtualMachineScaleSet } = machine;
  // Windows machines carry only the start of the suffix.
  const isOfCluster = nameSuffix?.startsWith(tagOf(tags, "resourceNameSuffix") ?? "") ?? true;
  return isOfCluster && !virtualMachineScaleSet && poolNameOf(tags)?.toLowerCase() === pool.toLowerCase();
}

/** Also those of machines that have lost their tag: a deployment would overwrite them. */
export function numbersInUse(members: readonly VirtualMachine[], all: readonly VirtualMachine[]): number[] {
  const prefixes = new Set(members.map(({ name = "" }) => parseName(name)?.prefix));
  return all.flatMap(({ name = "" }) => {
    const parsed = parseName(name);
    return parsed && prefixes.has(parsed.prefix) ? [parsed.number] : [];
  });
}
