# Written by deploy/generate.ts from src/manifests/rbac.ts. Edit that file, not this one.
cluster:
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - get
      - list
      - watch
      - update
  - apiGroups:
      - ""
    resources:
      - pods
      - namespaces
      - services
      - replicationcontrollers
      - configmaps
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - persistentvolumes
      - persistentvolumeclaims
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - pods/eviction
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - pods/status
    verbs:
      - update
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - create
      - patch
  - apiGroups:
      - ""
    resources:
      - podtemplates
    verbs:
      - get
      - list
      - watch
      - create
      - update
      - patch
  - apiGroups:
      - apps
    resources:
      - daemonsets
      - deployments
      - replicasets
      - statefulsets
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - batch
    resources:
      - jobs
      - cronjobs
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - policy
    resources:
      - poddisruptionbudgets
    verbs:
      - list
      - watch
  - apiGroups:
      - storage.k8s.io
    resources:
      - storageclasses
      - csinodes
      - csidrivers
      - csistoragecapacities
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - storage.k8s.io
    resources:
      - volumeattachments
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceslices
      - deviceclasses
      - resourceclaims
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - autoscaling.x-k8s.io
    resources:
      - provisioningrequests
      - provisioningrequests/status
    verbs:
      - get
      - list
      - watch
      - update
      - patch
  - apiGroups:
      - autoscaling.x-k8s.io
    resources:
      - capacitybuffers
      - capacityquotas
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - autoscaling.x-k8s.io
    resources:
      - capacitybuffers/status
      - capacityquotas/status
    verbs:
      - update
      - patch
lease:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - get
      - update
    resourceNames:
      - cluster-autoscaler
status:
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - get
      - update
      - delete
    resourceNames:
      - cluster-autoscaler-status
priorities:
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - configmaps
    verbs:
      - get
    resourceNames:
      - cluster-autoscaler-priority-expander
clusterApi:
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - machinedeployments
      - machinepools
      - machines
      - machinesets
    verbs:
      - get
      - list
      - watch
      - update
  - apiGroups:
      - cluster.x-k8s.io
    resources:
      - machinedeployments/scale
      - machinepools/scale
    verbs:
      - get
      - patch
      - update
extras:
  capacityBuffers:
    - apiGroups:
        - ""
      resources:
        - resourcequotas
      verbs:
        - list
        - watch
    - apiGroups:
        - "*"
      resources:
        - "*/scale"
      verbs:
        - get
  deviceTaintRules:
    - apiGroups:
        - resource.k8s.io
      resources:
        - devicetaintrules
      verbs:
        - list
        - watch
  podGroups:
    - apiGroups:
        - scheduling.k8s.io
      resources:
        - podgroups
        - workloads
      verbs:
        - list
        - watch
  surgeLoneReplicas:
    - apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - update
  podDeletionCost:
    - apiGroups:
        - ""
      resources:
        - pods
      verbs:
        - patch
  machineTemplates:
    - apiGroups:
        - infrastructure.cluster.x-k8s.io
      resources:
        - "*"
      verbs:
        - get
        - list
        - watch
