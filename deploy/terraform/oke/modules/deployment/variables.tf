variable "image" {
  description = "The Bellows image that you built and pushed, as REPOSITORY:TAG."
  type        = string

  validation {
    condition     = can(regex("^[A-Za-z0-9][\\w./:@-]*:\\w[\\w.-]*$", var.image))
    error_message = "The image must be REPOSITORY:TAG. None is published, so build and push your own."
  }
}

variable "region" {
  description = "The cluster's region, such as us-phoenix-1."
  type        = string
}

variable "pools" {
  description = "The pools to resize, by name."
  type        = map(object({ id = string, min_size = number, max_size = number }))

  validation {
    condition     = length(var.pools) > 0
    error_message = "There must be a pool to resize."
  }

  validation {
    condition = alltrue([
      for pool in var.pools :
      0 <= pool.min_size && pool.min_size <= pool.max_size && floor(pool.min_size) == pool.min_size && floor(pool.max_size) == pool.max_size
    ])
    error_message = "Each pool needs whole numbers with 0 <= min_size <= max_size."
  }
}

variable "install" {
  description = "Install a Helm release. Otherwise the objects are only rendered, as the output `manifest`."
  type        = bool
  default     = true
}

variable "namespace" {
  description = "The Kubernetes namespace to run in."
  type        = string
  default     = "kube-system"
}

variable "node_selector" {
  description = "The labels of the nodes that the autoscaler runs on."
  type        = map(string)
  default     = { "oke.oraclecloud.com/cluster_autoscaler" = "allowed" }
}

variable "helm_values" {
  description = "Chart values by their --set path. They win over the module's defaults."
  type        = map(string)
  default     = {}

  validation {
    condition     = !anytrue([for path in keys(var.helm_values) : can(regex("^(autoscalingGroups|image\\.(repository|tag)$)", path))])
    error_message = "The module sets autoscalingGroups, image.repository and image.tag from its own inputs; remove them here."
  }
}

variable "helm_values_files" {
  description = "Paths of chart values files. The module's defaults win over them."
  type        = list(string)
  default     = []
}
