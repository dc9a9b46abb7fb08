variable "cluster_id" {
  description = "The OKE cluster's OCID."
  type        = string
}

variable "state_id" {
  description = "A short name that no other cluster in the tenancy has."
  type        = string
}

variable "tag_namespace" {
  description = "The namespace of the defined tags cluster_autoscaler, role, pool and state_id. Null makes them freeform."
  type        = string
  default     = null
}

variable "compartment_id" {
  description = "The default for each pool."
  type        = string
}

variable "kubernetes_version" {
  description = "The default for each pool."
  type        = string
}

variable "image_id" {
  description = "The default for each pool."
  type        = string
}

variable "subnet_id" {
  description = "The default for each pool."
  type        = string
}

variable "pod_subnet_id" {
  description = "The default for each pool. Null means flannel, and a subnet VCN-native pod networking."
  type        = string
  default     = null
}

variable "availability_domains" {
  description = "The default for each pool."
  type        = list(string)
}

variable "pools" {
  description = "Node pools by name."
  type = map(object({
    create = optional(bool, true)
    mode   = optional(string, "node-pool")

    autoscale                = optional(bool, false) # Bellows resizes this pool.
    allow_autoscaler         = optional(bool, false) # Bellows runs on this pool.
    size                     = optional(number)      # min_size by default, or else 0.
    min_size                 = optional(number)      # size by default.
    max_size                 = optional(number)      # size by default.
    ignore_initial_pool_size = optional(bool, false) # Something else resizes this pool. autoscale implies it.

    shape            = optional(string, "VM.Standard.E4.Flex")
    ocpus            = optional(number, 2)  # For flexible shapes.
    memory           = optional(number, 16) # In GB, for flexible shapes.
    boot_volume_size = optional(number, 50) # In GB.
    preemptible      = optional(bool, false)

    kubernetes_version   = optional(string)
    image_id             = optional(string)
    node_cycling_enabled = optional(bool, false) # Replace the nodes on an upgrade. It needs an enhanced cluster.

    compartment_id       = optional(string)
    availability_domains = optional(list(string))
    subnet_id            = optional(string)
    nsg_ids              = optional(list(string), [])
    pod_subnet_id        = optional(string)
    pod_nsg_ids          = optional(list(string), [])
    max_pods_per_node    = optional(number, 31) # For VCN-native pod networking.

    ssh_public_key = optional(string)
    node_labels    = optional(map(string), {})
    node_metadata  = optional(map(string), {})
    freeform_tags  = optional(map(string), {})
    defined_tags   = optional(map(string), {})
  }))
}
