# No image is published. Build one, push it, and name it here.
image:
  repository: kube-bellows
  # Empty means v<the chart's appVersion>.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

## Bellows's own features

# The policy file: headroom, prices and disruption, as a map or as text. Changes apply without a restart.
policy: {}
# The KubeSchedulerConfiguration that kube-scheduler runs with, as a map or as text. A change replaces the pod.
schedulerConfig: {}
consolidate:
  enabled: false
  # Null leaves each of these at its flag's default.
  minSaving: null
  minNodeAge: null
  maxNodes: null
# Report what would be done, with roles that can only read.
dryRun: false
# Where the dashboard listens, such as 127.0.0.1:8086. Empty turns it off.
dashboardAddress: ""
# Record the cluster and the decisions in /var/lib/bellows/history, for explain, replay, advise and cost.
history:
  enabled: false
  # Null leaves it at the flag's default, 1Gi.
  maxSize: null
  # The size of a PersistentVolumeClaim to create, such as 2Gi. Empty creates none.
  claimSize: ""
  storageClassName: ""
  # Or any source of a volume, such as {persistentVolumeClaim: {claimName: mine}}. With neither, an emptyDir.
  volume: {}
# With cloudProvider externalgrpc, its --cloud-config file as a map: address, grpc_timeout, cert, key and cacert.
externalGrpc: {}
# Further containers of the pod, such as a gRPC provider. They can mount extraVolumes.
extraContainers: []

## The rest means what it does in Cluster Autoscaler's chart, but for rbac.extras.

# aws, azure, clusterapi, externalgrpc, gce, oci, oci-oke or rancher.
cloudProvider: aws
# Passed as --cloud-config on aws and rancher. Elsewhere, use extraArgs.
cloudConfigPath: ""

# Entries of name, minSize and maxSize.
autoscalingGroups: []
# The same for gce, where name is a prefix.
autoscalingGroupsnamePrefix: []
autoDiscovery:
  # aws, azure and clusterapi.
  clusterName: null
  # aws.
  tags:
    - k8s.io/cluster-autoscaler/enabled
    - k8s.io/cluster-autoscaler/{{ .Values.autoDiscovery.clusterName }}
  # clusterapi. The labels are a list of maps.
  namespace: null
  labels: []

awsRegion: ""
awsAccessKeyID: ""
awsSecretAccessKey: ""
# The name or URL of an SQS queue with notices of interruptions.
awsInterruptionQueue: ""

azureSubscriptionID: ""
azureResourceGroup: ""
azureVMType: vmss
azureUseWorkloadIdentityExtension: false
azureUseManagedIdentityExtension: false
azureUserAssignedIdentityID: ""
azureTenantID: ""
azureClientID: ""
azureClientSecret: ""
azureEnableForceDelete: false
azureEnableVMSSEtag: false

# An existing Secret that holds the aws or azure settings above.
secretKeyRefNameOverride: ""

# How the workload cluster and then the management cluster are reached: incluster-incluster, incluster-kubeconfig,
# kubeconfig-incluster, kubeconfig-kubeconfig or single-kubeconfig.
clusterAPIMode: incluster-incluster
clusterAPIKubeconfigSecret: ""
clusterAPIWorkloadKubeconfigPath: /etc/kubernetes/value
clusterAPICloudConfigPath: /etc/kubernetes/mgmt-kubeconfig
clusterAPIConfigMapsNamespace: ""

# Flags by name. A name is cut at its first underscore, so nodes_1 and nodes_2 repeat a flag.
extraArgs:
  logtostderr: true
  stderrthreshold: info
  v: 4
# Arguments as they are.
customArgs: []
# Written to a ConfigMap when extraArgs.expander lists priority.
expanderPriorities: {}
priorityConfigMapAnnotations: {}

extraEnv: {}
# VARIABLE: {name, key}
extraEnvConfigMaps: {}
extraEnvSecrets: {}
envFromConfigMap: ""
envFromSecret: ""

# VOLUME: {name, mountPath, items}
extraVolumeSecrets: {}
extraVolumes: []
extraVolumeMounts: []

# The version of Kubernetes to render for, in place of the cluster's.
kubeTargetVersionOverride: ""
nameOverride: ""
fullnameOverride: ""
additionalLabels: {}
# These join the Deployment's selector, which cannot change.
podLabels: {}
podAnnotations: {}
deployment:
  annotations: {}
  selector: {}

replicaCount: 1
revisionHistoryLimit: 10
updateStrategy: {}
priorityClassName: system-cluster-critical
resources: {}
affinity: {}
nodeSelector: {}
tolerations: []
topologySpreadConstraints: []
hostNetwork: false
dnsPolicy: ClusterFirst
dnsConfig: {}
initContainers: []
securityContext: {}
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

rbac:
  create: true
  clusterScoped: true
  annotations: {}
  additionalRules: []
  # Rights beyond those of Cluster Autoscaler's chart, by the names under `extras` in files/rbac.yaml.
  extras: []
  serviceAccount:
    create: true
    name: ""
    annotations: {}
    automountServiceAccountToken: true

podDisruptionBudget:
  maxUnavailable: 1
  annotations: {}
  selector: {}

service:
  create: true
  type: ClusterIP
  servicePort: 8085
  portName: http
  annotations: {}
  labels: {}
  selector: {}
  clusterIP: ""
  externalIPs: []
  loadBalancerIP: ""
  loadBalancerSourceRanges: []

serviceMonitor:
  enabled: false
  namespace: monitoring
  interval: 10s
  path: /metrics
  # The ServiceMonitor's own labels.
  selector:
    release: prometheus-operator
  annotations: {}
  relabelings: {}
  metricRelabelings: {}

prometheusRule:
  enabled: false
  namespace: monitoring
  interval: null
  additionalLabels: {}
  rules: []

vpa:
  enabled: false
  updateMode: Auto
  recommender: default
  containerPolicy: {}

# Further objects, rendered as templates.
extraObjects: []
