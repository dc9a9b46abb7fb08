/** How to reach an API server. With neither a kubeconfig nor a server, the pod's own service account is used. */
export interface KubeConnection {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
  readonly server?: string | undefined;
  /** Absent unless the user asked for a limit. */
  readonly rateLimit?: { readonly qps: number; readonly burst: number } | undefined;
  /** Whether pods and nodes are asked for as protobuf. */
  readonly protobuf: boolean;
  readonly userAgent: string;
  /** Every call but a GET is refused before it is sent. */
  readonly readOnly?: boolean | undefined;
}
