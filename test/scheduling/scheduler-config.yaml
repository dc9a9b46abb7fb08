# Five profiles that between them use every setting that Bellows reads.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  leaderElect: false
profiles:
  - schedulerName: default-scheduler
  - schedulerName: packing
    plugins:
      score:
        enabled:
          - name: NodeResourcesFit
            weight: 5
        disabled:
          - name: NodeResourcesBalancedAllocation
    pluginConfig:
      - name: NodeResourcesFit
        args:
          ignoredResources: [example.com/gpu, ephemeral-storage]
          scoringStrategy:
            type: MostAllocated
            resources:
              - { name: cpu, weight: 3 }
              - { name: memory }
              - { name: example.com/gpu, weight: 5 }
      - name: PodTopologySpread
        args:
          defaultingType: List
      - name: InterPodAffinity
        args:
          hardPodAffinityWeight: 30
  - schedulerName: ratio
    plugins:
      multiPoint:
        enabled:
          - name: TaintToleration
          - name: NodeAffinity
            weight: 7
    pluginConfig:
      - name: NodeResourcesFit
        args:
          ignoredResourceGroups: [example.com]
          scoringStrategy:
            type: RequestedToCapacityRatio
            resources:
              - { name: cpu, weight: 2 }
              - { name: memory, weight: 1 }
              - { name: ephemeral-storage, weight: 4 }
            requestedToCapacityRatio:
              shape:
                - { utilization: 10, score: 0 }
                - { utilization: 37, score: 10 }
                - { utilization: 90, score: 3 }
      - name: NodeResourcesBalancedAllocation
        args:
          resources: [{ name: cpu }, { name: memory }, { name: ephemeral-storage }, { name: example.com/gpu }]
      - name: InterPodAffinity
        args:
          ignorePreferredTermsOfExistingPods: true
  - schedulerName: zonal
    pluginConfig:
      - name: NodeAffinity
        args:
          addedAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions: [{ key: pool, operator: In, values: [p] }]
                - matchExpressions: [{ key: size, operator: Exists }]
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 13
                preference:
                  matchExpressions: [{ key: size, operator: Gt, values: ["5"] }]
      - name: PodTopologySpread
        args:
          defaultingType: List
          defaultConstraints:
            - { maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule }
            - { maxSkew: 2, topologyKey: size, whenUnsatisfiable: ScheduleAnyway, nodeTaintsPolicy: Honor }
            - { maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway }
  - schedulerName: lax
    plugins:
      multiPoint:
        disabled:
          - name: NodeUnschedulable
          - name: NodePorts
          - name: InterPodAffinity
          - name: VolumeRestrictions
      preFilter:
        disabled:
          - name: NodeAffinity
      filter:
        disabled:
          - name: TaintToleration
          - name: NodeAffinity
          - name: PodTopologySpread
