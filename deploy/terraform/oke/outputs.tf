locals {
  # Terraform drops an attribute that the type does not have, so a mistyped bound would go unnoticed.
  unknown_attributes = flatten([
    for name, settings in module.pools.settings :
    [for key in setsubtract(keys(var.worker_pools[name]), keys(settings)) : "worker_pools.${name}.${key}"]
  ])
}

output "pool_ids" {
  description = "The OCID of each pool, by name."
  value       = module.pools.ids

  precondition {
    condition     = length(local.unknown_attributes) == 0
    error_message = "Unknown pool attribute: ${join(", ", local.unknown_attributes)}."
  }
}

output "manifest" {
  description = "The autoscaler's Kubernetes objects, as YAML."
  value       = module.deployment.manifest
}

output "dynamic_group_rule" {
  description = "What an instance must match to get the autoscaler's rights. Null without create_iam_resources."
  value       = one(module.iam[*].matching_rule)
}
