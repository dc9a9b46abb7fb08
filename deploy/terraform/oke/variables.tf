# Where a variable of the terraform-oci-oke module means the same, its name is kept.

variable "tenancy_id" {
  description = "The tenancy's OCID."
  type        = string
}

variable "compartment_id" {
  description = "The compartment of the pools that name none."
  type        = string
}

variable "network_compartment_id" {
  description = "The compartment of the subnets, if it is not that of the pools."
  type        = string
  default     = null
}

variable "region" {
  description = "The cluster's region, such as us-phoenix-1."
  type        = string
}

variable "cluster_id" {
  description = "The OKE cluster's OCID."
  type        = string
}

variable "state_id" {
  description = "A short name that no other cluster in the tenancy has. It ties the IAM rights to this cluster's host pool."
  type        = string
}

variable "kubernetes_version" {
  description = "The version of the pools that name none, such as v1.34.1."
  type        = string
}

variable "worker_image_id" {
  description = "The node image of the pools that name none."
  type        = string
}

variable "worker_subnet_id" {
  description = "The subnet of the pools that name none."
  type        = string
}

variable "pod_subnet_id" {
  description = "The pods' subnet, for a cluster with VCN-native pod networking. Null means flannel."
  type        = string
  default     = null
}

variable "availability_domains" {
  description = "The availability domains of the pools that name none, such as Uocm:PHX-AD-1."
  type        = list(string)
}

variable "worker_pools" {
  description = "Node pools by name. modules/pools/variables.tf lists the attributes."
  type        = any

  validation {
    condition = anytrue([
      for pool in var.worker_pools : try(pool.allow_autoscaler, false) == true && try(pool.create, true) != false
    ])
    error_message = "No pool can host the autoscaler: give one allow_autoscaler = true and a size of 1 or more."
  }

  validation {
    condition     = anytrue([for pool in var.worker_pools : try(pool.autoscale, false) == true && try(pool.create, true) != false])
    error_message = "No pool is autoscaled: give at least one autoscale = true."
  }
}

variable "create_iam_resources" {
  description = "Create the dynamic group and the policy that let the host pool resize the others."
  type        = bool
  default     = false
}

variable "create_iam_tag_namespace" {
  description = "With create_iam_resources, create tag_namespace and its tags. Otherwise it must exist."
  type        = bool
  default     = false
}

variable "iam_propagation_delay" {
  description = "How long new tags and rights are given to take effect before the pools use them."
  type        = string
  default     = "60s"
}

variable "create_iam_defined_tags" {
  description = "With create_iam_resources, create the tags in a tag_namespace that exists."
  type        = bool
  default     = false
}

variable "use_defined_tags" {
  description = "Tag pools and nodes with defined tags instead of freeform ones. create_iam_resources implies it."
  type        = bool
  default     = false
}

variable "tag_namespace" {
  description = "The namespace of the defined tags."
  type        = string
  default     = "oke"
}

variable "cluster_autoscaler_image" {
  description = "The Bellows image that you built and pushed, as REPOSITORY:TAG."
  type        = string
}

variable "cluster_autoscaler_install" {
  description = "Install Bellows through the helm provider. Otherwise it is only rendered, as the output `manifest`."
  type        = bool
  default     = false
}

variable "cluster_autoscaler_namespace" {
  description = "The Kubernetes namespace to run in."
  type        = string
  default     = "kube-system"
}

variable "cluster_autoscaler_helm_values" {
  description = "Chart values by their --set path. They win over the module's defaults."
  type        = map(string)
  default     = {}
}

variable "cluster_autoscaler_helm_values_files" {
  description = "Paths of chart values files. The module's defaults win over them."
  type        = list(string)
  default     = []
}
