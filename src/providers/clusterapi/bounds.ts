import type { Labels } from "../../model/labels.ts";
import { parseCount } from "../shared/syntax.ts";

export interface DeclaredBounds {
  readonly min: number;
  readonly max: number;
  readonly error: string | undefined;
}

/** Reads the annotations PREFIX`min-size` and PREFIX`max-size`. A missing one counts as 0. */
export function boundsOf(annotations: Labels, prefix: string): DeclaredBounds {
  const faults: string[] = [];
  const [min = 0, max = 0] = [`${prefix}min-size`, `${prefix}max-size`].map((key) => {
    const text = annotations[key] ?? "0";
    const count = parseCount(text);
    if (count === undefined) faults.push(`annotation ${key}: expected a whole number, not ${JSON.stringify(text)}`);
    return count;
  });
  if (min > max) faults.push(`annotation ${prefix}min-size: ${min} is above the maximum of ${max}`);
  return { min, max, error: faults[0] };
}
