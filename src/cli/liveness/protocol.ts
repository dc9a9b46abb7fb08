/** What the main thread and the liveness thread ask of each other. */
import type { Credentials, Endpoint } from "../../kube/auth/credentials.ts";
import type { LeaseSettings } from "../../kube/lease.ts";
import type { Address, Reply } from "../../report/http.ts";

export interface ThreadData {
  readonly endpoint: Pick<Endpoint, "tls" | "headers"> & {
    readonly server: string;
    readonly proxy: string | undefined;
  };
  readonly userAgent: string;
  /** A main thread that is silent for longer is stuck: the health check fails, and the lease is left to expire. */
  readonly maxSilenceMs: number;
}

export interface Renewal {
  readonly settings: LeaseSettings;
  readonly acquireTime: string;
  /** The memory of the term's `SharedDeadline`. */
  readonly deadline: SharedArrayBuffer;
  readonly credentials: Credentials | undefined;
}

export type ThreadFunctions = {
  ready(): void;
  serve(address: Address, paths: readonly string[], health: Reply): Promise<void>;
  /** Resolves after `finish`, or to the reason why the lease is lost. */
  renew(renewal: Renewal): Promise<Error | undefined>;
  finish(): void;
};

export type MainFunctions = {
  reply(url: string): Promise<Reply>;
  credentials(): Promise<Credentials>;
};
