import { MINUTE_MS } from "../../model/duration.ts";

/** An end that is known long ahead counts as an interruption from this long before it: time for a node and a drain. */
export const NOTICE_LEAD_MS = 10 * MINUTE_MS;
