/** For `doctor`: what the autoscaler would say of this command line as it starts. */
import type { Finding } from "../../inspect/doctor/finding.ts";
import { InputError } from "../../model/errors.ts";
import { silentLog } from "../../ports/log.ts";
import { conflictsIn, type Flags, noticesAbout } from "../flags/parse.ts";
import { FLAGS } from "../flags/table.ts";

export const refusal = (cause: string): Finding => ({
  area: "Settings",
  level: "problem",
  message: `The autoscaler would not start: ${cause}`,
});

/** It reads the address and the certificate, and calls nothing. */
async function expanderFaults({ expander, "grpc-expander-url": url, "grpc-expander-cert": certPath }: Flags) {
  if (!expander.includes("grpc") || !url || !certPath) return [];
  const { createRemoteExpander } = await import("../../providers/externalgrpc/expander.ts");
  try {
    (await createRemoteExpander({ url, certPath, log: silentLog })).close();
    return [];
  } catch (error) {
    if (error instanceof InputError) return [error.message];
    throw error;
  }
}

export async function checkFlags(flags: Flags): Promise<Finding[]> {
  const given = new Set([...flags.given].filter((name) => name in FLAGS));
  const notices = [...noticesAbout({ ...flags, given })];
  if (flags["dry-run"]) notices.push("With --dry-run, nothing is scaled.");
  return [
    ...[...conflictsIn(flags), ...(await expanderFaults(flags))].map(refusal),
    ...notices.map((notice): Finding => ({ area: "Settings", level: "warning", message: notice.replace(/\.$/, "") })),
  ];
}
