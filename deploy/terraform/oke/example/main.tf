# Two pools for an OKE cluster that exists: one that Bellows runs on, and one that it resizes.

terraform {
  required_providers {
    oci  = { source = "oracle/oci" }
    helm = { source = "hashicorp/helm" }
  }
}

variable "tenancy_id" { type = string }
variable "compartment_id" { type = string }
variable "region" { type = string }
variable "home_region" { type = string }
variable "cluster_id" { type = string }
variable "kubeconfig" { type = string }
variable "kubernetes_version" { type = string }
variable "worker_image_id" { type = string }
variable "worker_subnet_id" { type = string }
variable "availability_domains" { type = list(string) }
variable "image" { type = string }

provider "oci" {
  region = var.region
}

provider "oci" {
  alias  = "home"
  region = var.home_region
}

provider "helm" {
  kubernetes = { config_path = var.kubeconfig }
}

module "bellows" {
  source    = "./.."
  providers = { oci = oci, oci.home = oci.home, helm = helm }

  tenancy_id           = var.tenancy_id
  compartment_id       = var.compartment_id
  region               = var.region
  cluster_id           = var.cluster_id
  state_id             = "example"
  kubernetes_version   = var.kubernetes_version
  worker_image_id      = var.worker_image_id
  worker_subnet_id     = var.worker_subnet_id
  availability_domains = var.availability_domains

  worker_pools = {
    host    = { size = 1, allow_autoscaler = true, ocpus = 1, memory = 8 }
    general = { min_size = 0, max_size = 10, autoscale = true }
  }

  create_iam_resources       = true
  create_iam_tag_namespace   = true
  cluster_autoscaler_install = true
  cluster_autoscaler_image   = var.image
}
