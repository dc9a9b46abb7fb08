// The flags of Cluster Autoscaler, 1.30 to the present, each with its default.

export const UPSTREAM_FLAGS = {
  core: `
    allowed-scheduler-names= aws-use-static-instance-list=false balance-label= balance-similar-node-groups=false
    balancing-ignore-label= balancing-label= blocking-system-pod-distruption-timeout=1h bypassed-scheduler-names=
    cloud-config= cloud-provider=gce cluster-name= clusterapi-cloud-config-authoritative=false
    cordon-node-before-terminating=true cores-total=0:320000 daemonset-eviction-for-empty-nodes=false
    daemonset-eviction-for-occupied-nodes=true drain-priority-config= enforce-node-group-min-size=false
    expander=least-waste expendable-pods-priority-cutoff=-10 force-delete-failed-nodes=false
    force-delete-unregistered-nodes=false force-ds=false gpu-total= ignore-daemonsets-utilization=false
    ignore-mirror-pods-utilization=false ignore-taint= initial-node-group-backoff-duration=5m
    max-allocatable-difference-ratio=0.05 max-bulk-soft-taint-count=10 max-drain-parallelism=1
    max-empty-bulk-delete=10 max-free-difference-ratio=0.05 max-graceful-termination-sec=600
    max-node-group-backoff-duration=30m max-node-provision-time=15m max-node-startup-time=15m max-nodes-total=0
    max-pod-eviction-time=2m max-scale-down-parallelism=10 max-total-unready-percentage=45
    memory-difference-ratio=0.015 memory-total=0:6400000 min-replica-count=0 new-pod-scale-up-delay=0s
    node-delete-delay-after-taint=5s node-deletion-candidate-ttl=0s node-deletion-delay-timeout=2m
    node-group-auto-discovery= node-group-backoff-reset-timeout=3h node-info-cache-expire-time=87600h nodes=
    ok-total-unready-count=3 regional=false scale-down-delay-after-add=10m scale-down-delay-after-delete=0s
    scale-down-delay-after-failure=3m scale-down-delay-type-local=false scale-down-enabled=true
    scale-down-gpu-utilization-threshold=0.5 scale-down-unneeded-time=10m scale-down-unready-enabled=true
    scale-down-unready-time=20m scale-down-utilization-threshold=0.5 scale-from-unschedulable=false
    scale-up-from-zero=true scan-interval=10s skip-nodes-with-custom-controller-pods=true
    skip-nodes-with-local-storage=true skip-nodes-with-system-pods=true startup-taint= startup-taint-prefix=
    status-taint=`,
  ops: `
    add-dir-header=false address=:8085 alsologtostderr=false alsologtostderrthreshold=INFO
    emit-per-nodegroup-metrics=false help=false kube-api-content-type=application/vnd.kubernetes.protobuf
    kube-client-burst=10 kube-client-qps=5 kubeconfig= kubernetes= leader-elect=true leader-elect-lease-duration=15s
    leader-elect-renew-deadline=10s leader-elect-resource-lock=leases leader-elect-resource-name=cluster-autoscaler
    leader-elect-resource-namespace= leader-elect-retry-period=2s legacy-stderr-threshold-behavior=false
    log-backtrace-at= log-dir= log-file= log-file-max-size=1800 log-flush-frequency=5s log-json-info-buffer-size=0
    log-json-split-stream=false log-text-info-buffer-size=0 log-text-split-stream=false logging-format=text
    logtostderr=true max-failing-time=15m max-inactivity=10m max-startup-time=20m namespace=kube-system
    node-removal-latency-tracking-enabled=false one-output=false profiling=false record-duplicated-events=false
    skip-headers=false skip-log-headers=false status-config-map-name=cluster-autoscaler-status stderrthreshold=INFO
    user-agent=cluster-autoscaler v=0 vmodule= write-status-configmap=true`,
  feature: `
    async-node-groups=false capacity-buffer-controller-enabled=false capacity-buffer-pod-dry-run-enabled=true
    capacity-buffer-pod-injection-enabled=false capacity-quotas-enabled=false check-capacity-batch-processing=false
    check-capacity-processor-instance= debugging-snapshot-enabled=false enable-csi-node-aware-scheduling=false
    enable-dynamic-resource-allocation=true enable-proactive-scaleup=false enable-provisioning-requests=false
    grpc-expander-cert= grpc-expander-url= max-autoprovisioned-node-group-count=15 node-autoprovisioning-enabled=false
    pod-injection-limit=5000 provisioning-request-initial-backoff-time=1m provisioning-request-max-backoff-time=10m
    scheduler-config-file=`,
  tuning: `
    bulk-mig-instances-listing-enabled=false check-capacity-provisioning-request-batch-timebox=10s
    check-capacity-provisioning-request-max-batch-size=10
    cloud-provider-gce-l7lb-src-cidrs=130.211.0.0/22,35.191.0.0/16
    cloud-provider-gce-lb-src-cidrs=130.211.0.0/22,209.85.152.0/22,209.85.204.0/22,35.191.0.0/16
    cluster-snapshot-parallelism=16 dynamic-node-delete-delay-after-taint-enabled=false
    enable-graceful-degradation=false enable-inter-pod-affinity-hostname-fast-path=false estimator=binpacking
    fastpath-binpacking-enabled=false feature-gates= frequent-loops-enabled=true gce-concurrent-refreshes=1
    gce-expander-ephemeral-storage-support=true gce-mig-instances-min-refresh-wait-time=5s max-binpacking-time=5m
    max-bulk-soft-taint-time=3s max-node-skip-eval-time-tracker-enabled=false max-nodegroup-binpacking-duration=10s
    max-nodes-per-scaleup=1000 node-deletion-batcher-interval=0s parallel-drain=true parallel-scale-up=false
    pending-pods-batching-timeout=4m predicate-parallelism=4 provisioning-request-max-backoff-cache-size=1000
    salvo-scale-up=false salvo-scale-up-budget=1m scale-down-candidates-pool-min-count=50
    scale-down-candidates-pool-ratio=0.1 scale-down-non-empty-candidates-count=30 scale-down-simulation-timeout=30s
    scaleup-simulation-for-skipped-node-groups-enabled=false scheduler-verbosity=0 unremovable-node-recheck-timeout=5m`,
};
