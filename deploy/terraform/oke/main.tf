module "iam" {
  source    = "./modules/iam"
  count     = var.create_iam_resources ? 1 : 0
  providers = { oci = oci.home }

  tenancy_id             = var.tenancy_id
  cluster_id             = var.cluster_id
  state_id               = var.state_id
  tag_namespace          = var.tag_namespace
  create_tag_namespace   = var.create_iam_tag_namespace
  create_tags            = var.create_iam_defined_tags
  host_compartment_ids   = [for pool in module.pools.settings : pool.compartment_id if pool.allow_autoscaler]
  worker_compartment_ids = [for pool in module.pools.settings : pool.compartment_id if pool.autoscale]
  network_compartment_id = var.network_compartment_id
  propagation_delay      = var.iam_propagation_delay
}

module "pools" {
  source = "./modules/pools"

  cluster_id           = var.cluster_id
  compartment_id       = var.compartment_id
  state_id             = var.state_id
  kubernetes_version   = var.kubernetes_version
  image_id             = var.worker_image_id
  subnet_id            = var.worker_subnet_id
  pod_subnet_id        = var.pod_subnet_id
  availability_domains = var.availability_domains
  pools                = var.worker_pools

  # The dynamic group can only match defined tags. Through the module's output, the pools wait until the cluster can use those.
  tag_namespace = var.create_iam_resources ? module.iam[0].tag_namespace : var.use_defined_tags ? var.tag_namespace : null
}

module "deployment" {
  source = "./modules/deployment"

  install           = var.cluster_autoscaler_install
  image             = var.cluster_autoscaler_image
  namespace         = var.cluster_autoscaler_namespace
  helm_values       = var.cluster_autoscaler_helm_values
  helm_values_files = var.cluster_autoscaler_helm_values_files
  region            = var.region
  pools             = module.pools.autoscaled_pools
}
