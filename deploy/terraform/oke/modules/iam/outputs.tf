output "tag_namespace" {
  description = "The namespace's name. What uses this output waits until the tags exist and the cluster may use them."
  value       = var.tag_namespace
  depends_on  = [time_sleep.propagation]
}

output "matching_rule" {
  description = "What an instance must match to get the autoscaler's rights."
  value       = oci_identity_dynamic_group.hosts.matching_rule
}

output "statements" {
  description = "The policy's statements."
  value       = oci_identity_policy.autoscaler.statements
}
