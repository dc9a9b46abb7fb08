# Prometheus alert rules for Bellows. docs/monitoring.md says what to do about each.
# They keep the labels of the scraped target, so one Prometheus can watch several clusters.
groups:
  - name: bellows
    rules:
      - alert: BellowsNotRunning
        # Only the leader publishes this gauge, so standbys alone do not silence the alert.
        expr: absent(cluster_autoscaler_last_activity{activity="main"})
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: No replica of Bellows leads, or none is scraped.
          description: Nothing adds or removes nodes. Check the pods, the lease and the scrape.

      - alert: BellowsStalled
        # The second half covers a leader that has never had a good pass.
        expr: |
          time() - max without (activity) (cluster_autoscaler_last_activity{activity="mainSuccessful"}) > 300
          or (
            max without (activity) (cluster_autoscaler_last_activity{activity="main"})
            unless ignoring (activity) cluster_autoscaler_last_activity{activity="mainSuccessful"}
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Bellows runs but makes no good pass.
          description: It cannot read the cluster or the cloud, or its passes fail. Its log names the cause.

      - alert: BellowsClusterUnhealthy
        expr: cluster_autoscaler_cluster_safe_to_autoscale == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Scaling has stopped because too many nodes are unready.
          description: Repair the nodes, or raise --max-total-unready-percentage or --ok-total-unready-count.

      - alert: BellowsAtLimit
        expr: sum without (reason) (bellows_pending_pods{reason=~"at-max|limit"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} pods wait because a group or the cluster is at its limit."
          description: Run `bellows explain` to see which limit to raise.

      - alert: BellowsPodsStuck
        # All reasons but those in which a pod waits by design, or another alert tells of it.
        # They are summed, so that a change from one such reason to another does not restart the wait.
        expr: |
          sum without (reason) (
            bellows_pending_pods{reason!~"at-max|limit|cluster-unhealthy|buying|node-coming|group-coming|fits-existing|nominated|expendable|too-new|gated|untried|daemon|other-scheduler|provisioning-request|deferred|busy"}
          ) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} pods wait, and no node is coming for them."
          description: Run `bellows explain` for each cause and its cure.

      - alert: BellowsScaleUpsFailing
        expr: |
          sum without (reason, gpu_resource_name, gpu_name, dra_drivers) (
            increase(cluster_autoscaler_failed_scale_ups_total[1h])
          ) >= 3
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Scale-ups keep failing.
          description: Look for a stock-out, a quota or nodes that never join. The status ConfigMap has the cloud's error.

      - alert: BellowsMachinesNotJoining
        expr: max without (state) (cluster_autoscaler_nodes_count{state="longUnregistered"}) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} machines are paid for and have not joined the cluster."
          description: Check their boot logs, and why Bellows does not delete them.

      - alert: BellowsSlowToReact
        expr: histogram_quantile(0.9, rate(bellows_reaction_seconds_bucket[30m])) > 30
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Pods wait over 30 seconds before their nodes are even asked for.
          description: Compare bellows_planning_seconds with bellows_cloud_call_seconds, and check Bellows's CPU limit.

      - alert: BellowsBlockedNodesCostly
        expr: |
          sum without (reason) (
            bellows_kept_dollars_per_hour{reason=~"budget|several-budgets|budgets-unread|local-storage|no-controller|custom-controller|controller-gone|min-replicas|system-pod|opted-out|tolerates-drain|drain-failed"}
          ) / bellows_cost_dollars_per_hour > 0.2
        for: 6h
        labels:
          severity: info
        annotations:
          summary: "{{ $value | humanizePercentage }} of the bill is for underused nodes whose pods may not be evicted."
          description: Run `bellows explain` for what holds each node, and what it costs.
