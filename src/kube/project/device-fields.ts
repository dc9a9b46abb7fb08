/** Fields that several objects of resource.k8s.io have. */
import { mapValues, type Quantities } from "../../model/devices.ts";
import { parseNanos } from "../../model/quantity.ts";
import { orNone, share } from "./share.ts";

export type ApiSelectors = readonly { readonly cel?: { readonly expression?: string } }[];
export type ApiQuantity = string | number;
export type ApiQuantities = Readonly<Record<string, ApiQuantity | undefined>>;

/** A selector of an unknown kind is an empty expression, which cannot be evaluated. */
export const expressionsOf = (selectors: ApiSelectors | undefined): readonly string[] =>
  orNone(selectors?.map(({ cel }) => String(cel?.expression ?? "")));

export function quantityOf(value: ApiQuantity | undefined, name: string): string {
  const text = String(value);
  if (parseNanos(text) === undefined) throw new Error(`${name}: "${text}" is no quantity`);
  return text;
}

export const quantitiesOf = (quantities: ApiQuantities): Quantities => share(mapValues(quantities, quantityOf));

/** Finds a field beyond these names. A later release's field may change what is allocated, so none is passed over. */
export function unknownField(names: string): (objects: readonly object[]) => string | undefined {
  const known = new Set(names.split(" "));
  return (objects) => objects.flatMap(Object.entries).find(([name, value]) => value != null && !known.has(name))?.[0];
}
