/** OCI works asynchronously, and a launch that fails may leave its cause only in a work request. */
import { messageOf } from "../../model/errors.ts";
import { launchFailure } from "../shared/outcome.ts";
import { ThrottledError } from "../shared/throttle.ts";
import type { Shortfall } from "./pool.ts";

export interface WorkRequest {
  readonly id?: string | undefined;
  readonly status?: string | undefined;
  readonly timeAccepted?: Date | string | undefined;
}

export interface WorkRequestSource {
  /** The pool's work requests that launch machines, in any order. */
  launches(): Promise<readonly WorkRequest[]>;
  errors(workRequestId: string): Promise<readonly { code: string; message: string }[]>;
}

const acceptedMs = ({ timeAccepted }: WorkRequest): number => new Date(timeAccepted ?? 0).getTime();

/** What the latest launch says about a shortfall. Undefined when it says nothing, or cannot be read. */
export async function explainShortfall(source: WorkRequestSource, warnings: string[]): Promise<Shortfall | undefined> {
  try {
    const [latest = {}] = (await source.launches()).toSorted((a, b) => acceptedMs(b) - acceptedMs(a));
    const { id, status = "" } = latest;
    if (id === undefined || status === "SUCCEEDED") return undefined;
    const launching = status !== "FAILED" && status !== "CANCELED";
    const failures = (await source.errors(id)).map(({ code, message }) => launchFailure(code, message));
    // OCI retries other errors while the request runs, but a stock-out or a limit does not pass in that time.
    const shortage = failures.find(({ kind }) => kind !== "other");
    const cause = failures[0] ?? launchFailure(status, `work request ${id} ended without launching`);
    const workRequest = { id, acceptedMs: acceptedMs(latest) };
    return { launching, failure: shortage ?? (launching ? undefined : cause), workRequest };
  } catch (error) {
    if (error instanceof ThrottledError) throw error;
    warnings.push(`its work requests cannot be read, so a failed launch is noticed late: ${messageOf(error)}`);
    return undefined;
  }
}
