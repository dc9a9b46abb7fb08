locals {
  tags = {
    cluster_autoscaler = "allowed where the autoscaler runs, managed where it resizes, else disabled"
    pool               = "The node pool's name"
    role               = "The instance's part in the cluster"
    state_id           = "The cluster that the instance belongs to"
  }
  find_namespace = var.create_tags && !var.create_tag_namespace
  namespace_ids = concat(
    oci_identity_tag_namespace.this[*].id,
    [for found in flatten(data.oci_identity_tag_namespaces.all[*].tag_namespaces) : found.id if lower(found.name) == lower(var.tag_namespace)],
  )
}

resource "oci_identity_tag_namespace" "this" {
  count = var.create_tag_namespace ? 1 : 0

  compartment_id = var.tenancy_id
  name           = var.tag_namespace
  description    = "Tags of OKE node pools"
}

data "oci_identity_tag_namespaces" "all" {
  count = local.find_namespace ? 1 : 0

  compartment_id          = var.tenancy_id
  include_subcompartments = true
  state                   = "ACTIVE"
}

resource "oci_identity_tag" "this" {
  for_each = var.create_tag_namespace || var.create_tags ? local.tags : {}

  tag_namespace_id = one(local.namespace_ids)
  name             = each.key
  description      = each.value

  lifecycle {
    precondition {
      condition     = length(local.namespace_ids) == 1
      error_message = "The tenancy has no tag namespace ${var.tag_namespace}; create it, or let this module do so."
    }
  }
}
