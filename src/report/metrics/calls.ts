import { SECOND_MS } from "../../model/duration.ts";
import { Counter, Histogram, type Metric } from "./registry.ts";

export interface Call {
  readonly operation: string;
  readonly status: string;
  readonly tookMs: number;
}

const BOUNDS = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 2, 5, 10, 20, 30, 60];

/** Calls to the cloud: for every provider under one name, and for two under the names that dashboards know. */
export class CloudCalls {
  readonly #provider: string;
  readonly #all = new Histogram("bellows_cloud_call_seconds", "Time taken by calls to the cloud.", BOUNDS);
  readonly #aws = new Histogram(
    "cluster_autoscaler_aws_request_duration_seconds",
    "Time taken by calls to AWS.",
    BOUNDS,
  );
  readonly #gce = new Counter("cluster_autoscaler_gce_request_count", "Calls to Compute Engine.");
  readonly metrics: readonly Metric[] = [this.#all, this.#aws, this.#gce];

  constructor(provider: string) {
    this.#provider = provider;
  }

  record({ operation, status, tookMs }: Call): void {
    const seconds = tookMs / SECOND_MS;
    this.#all.observe({ operation, status }, seconds);
    if (this.#provider === "aws") {
      this.#aws.observe({ endpoint: operation, status: status.startsWith("2") ? "success" : status }, seconds);
    } else if (this.#provider === "gce") {
      const [resource = "", verb = ""] = operation.split(".").map(snakeCase);
      this.#gce.add({ resource, verb });
    }
  }
}

const snakeCase = (name: string): string => name.replace(/\B[A-Z]/g, "_$&").toLowerCase();
