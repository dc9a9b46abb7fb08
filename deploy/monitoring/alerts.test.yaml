# promtool test rules deploy/monitoring/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a standby alone is no leader
    interval: 1m
    input_series:
      - series: cluster_autoscaler_last_activity{job="b",activity="main"}
        values: 0+60x10 stale
      - series: bellows_build_info{job="b"}
        values: 1x30
    alert_rule_test:
      - { eval_time: 15m, alertname: BellowsNotRunning, exp_alerts: [] }
      - eval_time: 25m
        alertname: BellowsNotRunning
        exp_alerts:
          - exp_labels: { severity: critical, activity: main }
            exp_annotations:
              summary: No replica of Bellows leads, or none is scraped.
              description: Nothing adds or removes nodes. Check the pods, the lease and the scrape.

  - name: a leader whose passes stop being good has stalled
    interval: 1m
    input_series:
      - series: cluster_autoscaler_last_activity{job="b",activity="main"}
        values: 0+60x30
      - series: cluster_autoscaler_last_activity{job="b",activity="mainSuccessful"}
        values: 0+60x10 600x20
    alert_rule_test:
      - { eval_time: 18m, alertname: BellowsStalled, exp_alerts: [] }
      - eval_time: 22m
        alertname: BellowsStalled
        exp_alerts:
          - exp_labels: { severity: critical, job: b }
            exp_annotations:
              summary: Bellows runs but makes no good pass.
              description: It cannot read the cluster or the cloud, or its passes fail. Its log names the cause.
      - { eval_time: 22m, alertname: BellowsNotRunning, exp_alerts: [] }

  - name: so has one that never had a good pass
    interval: 1m
    input_series:
      - series: cluster_autoscaler_last_activity{job="b",activity="main"}
        values: 0+60x10
    alert_rule_test:
      - { eval_time: 3m, alertname: BellowsStalled, exp_alerts: [] }
      - eval_time: 6m
        alertname: BellowsStalled
        exp_alerts:
          - exp_labels: { severity: critical, job: b }
            exp_annotations:
              summary: Bellows runs but makes no good pass.
              description: It cannot read the cluster or the cloud, or its passes fail. Its log names the cause.

  - name: a short spell of unready nodes is let pass
    interval: 1m
    input_series:
      - series: cluster_autoscaler_cluster_safe_to_autoscale{job="b"}
        values: 0x5 1x5 0x20
    alert_rule_test:
      - { eval_time: 11m, alertname: BellowsClusterUnhealthy, exp_alerts: [] }
      - eval_time: 25m
        alertname: BellowsClusterUnhealthy
        exp_alerts:
          - exp_labels: { severity: critical, job: b }
            exp_annotations:
              summary: Scaling has stopped because too many nodes are unready.
              description: Repair the nodes, or raise --max-total-unready-percentage or --ok-total-unready-count.

  - name: pods at a limit raise one alert, and pods that wait by design none
    interval: 1m
    input_series:
      - series: bellows_pending_pods{job="b",reason="at-max"}
        values: 3x20
      - series: bellows_pending_pods{job="b",reason="limit"}
        values: 2x20
      - series: bellows_pending_pods{job="b",reason="node-coming"}
        values: 40x20
      - series: bellows_pending_pods{job="b",reason="expendable"}
        values: 9x20
    alert_rule_test:
      - { eval_time: 10m, alertname: BellowsAtLimit, exp_alerts: [] }
      - eval_time: 16m
        alertname: BellowsAtLimit
        exp_alerts:
          - exp_labels: { severity: warning, job: b }
            exp_annotations:
              summary: 5 pods wait because a group or the cluster is at its limit.
              description: Run `bellows explain` to see which limit to raise.
      - { eval_time: 16m, alertname: BellowsPodsStuck, exp_alerts: [] }

  - name: pods stay stuck while their reason changes
    interval: 1m
    input_series:
      - series: bellows_pending_pods{job="b",reason="backed-off"}
        values: 4x9 stale
      - series: bellows_pending_pods{job="b",reason="resource"}
        values: _x10 4x10
    alert_rule_test:
      - { eval_time: 10m, alertname: BellowsPodsStuck, exp_alerts: [] }
      - eval_time: 16m
        alertname: BellowsPodsStuck
        exp_alerts:
          - exp_labels: { severity: warning, job: b }
            exp_annotations:
              summary: 4 pods wait, and no node is coming for them.
              description: Run `bellows explain` for each cause and its cure.
      - { eval_time: 16m, alertname: BellowsAtLimit, exp_alerts: [] }

  - name: one failed scale-up is routine, and several are not
    interval: 1m
    input_series:
      - series: cluster_autoscaler_failed_scale_ups_total{job="b",reason="timeout",gpu_name="t4"}
        values: 0x9 1x59 2x4 3x4 4x4 5x20
    alert_rule_test:
      - { eval_time: 60m, alertname: BellowsScaleUpsFailing, exp_alerts: [] }
      - eval_time: 95m
        alertname: BellowsScaleUpsFailing
        exp_alerts:
          - exp_labels: { severity: warning, job: b }
            exp_annotations:
              summary: Scale-ups keep failing.
              description: Look for a stock-out, a quota or nodes that never join. The status ConfigMap has the cloud's error.

  - name: machines that are only booting raise nothing
    interval: 1m
    input_series:
      - series: cluster_autoscaler_nodes_count{job="b",state="unregistered"}
        values: 5x40
      - series: cluster_autoscaler_nodes_count{job="b",state="longUnregistered"}
        values: 0x19 2x20
    alert_rule_test:
      - { eval_time: 19m, alertname: BellowsMachinesNotJoining, exp_alerts: [] }
      - eval_time: 36m
        alertname: BellowsMachinesNotJoining
        exp_alerts:
          - exp_labels: { severity: warning, job: b }
            exp_annotations:
              summary: 2 machines are paid for and have not joined the cluster.
              description: Check their boot logs, and why Bellows does not delete them.

  - name: slow reactions count once they are the rule
    interval: 1m
    input_series:
      - series: bellows_reaction_seconds_bucket{job="b",le="1"}
        values: 0+1x30 30x60
      - series: bellows_reaction_seconds_bucket{job="b",le="60"}
        values: 0+1x90
      - series: bellows_reaction_seconds_bucket{job="b",le="+Inf"}
        values: 0+1x90
    alert_rule_test:
      - { eval_time: 30m, alertname: BellowsSlowToReact, exp_alerts: [] }
      - eval_time: 70m
        alertname: BellowsSlowToReact
        exp_alerts:
          - exp_labels: { severity: warning, job: b }
            exp_annotations:
              summary: Pods wait over 30 seconds before their nodes are even asked for.
              description: Compare bellows_planning_seconds with bellows_cloud_call_seconds, and check Bellows's CPU limit.

  - name: only blocked nodes count as waste
    interval: 1m
    input_series:
      - series: bellows_cost_dollars_per_hour{job="b"}
        values: 10x400
      - series: bellows_kept_dollars_per_hour{job="b",reason="utilized"}
        values: 7x400
      - series: bellows_kept_dollars_per_hour{job="b",reason="budget"}
        values: 2x400
      - series: bellows_kept_dollars_per_hour{job="b",reason="local-storage"}
        values: 1x400
    alert_rule_test:
      - { eval_time: 5h, alertname: BellowsBlockedNodesCostly, exp_alerts: [] }
      - eval_time: 6h10m
        alertname: BellowsBlockedNodesCostly
        exp_alerts:
          - exp_labels: { severity: info, job: b }
            exp_annotations:
              summary: 30% of the bill is for underused nodes whose pods may not be evicted.
              description: Run `bellows explain` for what holds each node, and what it costs.
