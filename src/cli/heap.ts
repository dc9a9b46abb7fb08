import { setFlagsFromString } from "node:v8";
import { MIB } from "../model/quantity.ts";

const TIGHT_LIMIT_BYTES = 512 * MIB;

/**
 * How far the heap may outgrow its live objects before a collection. `limitBytes` is 0 or absent without a limit.
 * With less, V8 collects without pause while a long list is read.
 */
const heapGrowthPercent = (limitBytes: number | undefined): number =>
  limitBytes && limitBytes <= TIGHT_LIMIT_BYTES ? 60 : 100;

/**
 * Node takes the heap's ceiling from the container's limit, but V8 lets garbage grow to as much as three times the live
 * objects first. Unlike the ceiling, that share can still be set once the process runs.
 */
export function keepHeapSmall(): void {
  if (/--heap[-_]growing[-_]percent/.test(process.execArgv.join())) return;
  setFlagsFromString(`--heap-growing-percent=${heapGrowthPercent(process.constrainedMemory())}`);
}
