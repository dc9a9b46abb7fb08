locals {
  ids = {
    for name, pool in merge(oci_containerengine_node_pool.fixed, oci_containerengine_node_pool.autoscaled) : name => pool.id
  }
}

output "settings" {
  description = "The attributes of each pool that is created, with the defaults filled in."
  value       = local.settings

  precondition {
    condition     = length(local.faults) == 0
    error_message = join("\n", local.faults)
  }
}

output "ids" {
  description = "The OCID of each pool, by name."
  value       = local.ids
}

output "autoscaled_pools" {
  description = "The input `pools` of the deployment module."
  value = {
    for name, pool in local.settings :
    name => { id = local.ids[name], min_size = pool.min_size, max_size = pool.max_size } if pool.autoscale
  }
}
