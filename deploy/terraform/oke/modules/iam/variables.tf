variable "tenancy_id" {
  description = "The tenancy's OCID. Everything is created in its root compartment."
  type        = string
}

variable "cluster_id" {
  description = "The cluster's OCID, which may then use the tag namespace. It must, if that is in another compartment."
  type        = string
  default     = null
}

variable "state_id" {
  description = "The value of the host nodes' state_id tag. No other cluster in the tenancy may have it."
  type        = string

  validation {
    condition     = can(regex("^[A-Za-z0-9]([A-Za-z0-9-]{0,38}[A-Za-z0-9])?$", var.state_id))
    error_message = "state_id must be 1 to 40 letters, digits and inner hyphens."
  }
}

variable "tag_namespace" {
  description = "The namespace of the host nodes' defined tags."
  type        = string
  default     = "oke"

  validation {
    condition     = can(regex("^[A-Za-z][A-Za-z0-9_-]*$", var.tag_namespace))
    error_message = "tag_namespace must be letters, digits, hyphens and underscores, with a letter first."
  }
}

variable "create_tag_namespace" {
  description = "Create the namespace and its tags. Otherwise it must exist."
  type        = bool
  default     = false
}

variable "create_tags" {
  description = "Create the tags in a namespace that exists."
  type        = bool
  default     = false
}

variable "propagation_delay" {
  description = "How long new tags and rights are given to take effect before the pools use them."
  type        = string
  default     = "60s"
}

variable "host_compartment_ids" {
  description = "The compartments of the pools that the autoscaler runs on."
  type        = list(string)

  validation {
    condition     = length(var.host_compartment_ids) > 0
    error_message = "host_compartment_ids must name the compartment of a pool that hosts the autoscaler."
  }
}

variable "worker_compartment_ids" {
  description = "The compartments of the pools that it resizes."
  type        = list(string)

  validation {
    condition     = length(var.worker_compartment_ids) > 0
    error_message = "worker_compartment_ids must name the compartment of an autoscaled pool."
  }
}

variable "network_compartment_id" {
  description = "The compartment of the subnets, if it is not that of the pools."
  type        = string
  default     = null
}
