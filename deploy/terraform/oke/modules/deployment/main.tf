locals {
  # With this release name and provider name, the objects are those that the terraform-oci-oke module applies.
  release = "cluster-autoscaler"
  chart   = "${path.module}/../../../../helm"
  image   = regex("^(?P<repository>.+):(?P<tag>[^:]+)$", var.image)

  generated = {
    cloudProvider     = "oci-oke"
    image             = local.image
    nodeSelector      = var.node_selector
    autoscalingGroups = [for pool in var.pools : { name = pool.id, minSize = pool.min_size, maxSize = pool.max_size }]

    extraArgs = {
      max-node-provision-time          = "25m"
      scale-down-unneeded-time         = "2m"
      unremovable-node-recheck-timeout = "5m"
      balance-similar-node-groups      = "true"

      # The chart cuts a key at "_", which repeats the flag.
      balancing-ignore-label_1 = "displayName"
      balancing-ignore-label_2 = "hostname"
      balancing-ignore-label_3 = "internal_addr"
      balancing-ignore-label_4 = "oci.oraclecloud.com/fault-domain"
    }

    extraEnv = {
      OCI_REGION                 = var.region
      OCI_USE_INSTANCE_PRINCIPAL = "true"
      OCI_SDK_APPEND_USER_AGENT  = "oci-oke-cluster-autoscaler"
    }
  }

  values = concat([for path in var.helm_values_files : file(path)], [yamlencode(local.generated)])
  set    = [for path, value in var.helm_values : { name = path, value = value }]
}

data "helm_template" "bellows" {
  name      = local.release
  namespace = var.namespace
  chart     = local.chart
  values    = local.values
  set       = local.set

  # With no cluster to ask, Helm assumes 1.20, whose disruption budgets OKE no longer serves.
  kube_version = "1.25.0"
}

resource "helm_release" "bellows" {
  count = var.install ? 1 : 0

  name             = local.release
  namespace        = var.namespace
  create_namespace = true
  chart            = local.chart
  values           = local.values
  set              = local.set

  # Adopts a Cluster Autoscaler that was applied with kubectl.
  take_ownership = true
  # The host pool's nodes may join minutes later.
  wait = false
}

output "manifest" {
  description = "The autoscaler's Kubernetes objects, as YAML."
  value       = data.helm_template.bellows.manifest
}
