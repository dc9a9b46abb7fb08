output "tag_namespace" {
  description = "The namespace's name. What uses this output waits until the tags exist."
  value       = var.tag_namespace
  depends_on  = [oci_identity_tag.this]
}

output "matching_rule" {
  description = "What an instance must match to get the autoscaler's rights."
  value       = oci_identity_dynamic_group.hosts.matching_rule
}
