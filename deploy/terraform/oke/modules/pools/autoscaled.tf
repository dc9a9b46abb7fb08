# Pools whose size Terraform sets only once. But for that, this is the resource in fixed.tf.
resource "oci_containerengine_node_pool" "autoscaled" {
  for_each = { for name, pool in local.pools : name => pool if pool.autoscale || pool.ignore_initial_pool_size }

  name               = each.key
  cluster_id         = var.cluster_id
  compartment_id     = each.value.compartment_id
  kubernetes_version = each.value.kubernetes_version
  node_shape         = each.value.shape
  node_metadata      = each.value.node_metadata
  ssh_public_key     = each.value.ssh_public_key
  freeform_tags      = each.value.freeform_tags
  defined_tags       = each.value.defined_tags

  node_source_details {
    source_type             = "IMAGE"
    image_id                = each.value.image_id
    boot_volume_size_in_gbs = each.value.boot_volume_size
  }

  dynamic "node_shape_config" {
    for_each = endswith(each.value.shape, ".Flex") ? [1] : []
    content {
      ocpus         = each.value.ocpus
      memory_in_gbs = each.value.memory
    }
  }

  dynamic "initial_node_labels" {
    for_each = each.value.node_labels
    content {
      key   = initial_node_labels.key
      value = initial_node_labels.value
    }
  }

  node_pool_cycling_details {
    is_node_cycling_enabled = each.value.node_cycling_enabled
    maximum_surge           = "1"
    maximum_unavailable     = "0"
  }

  node_config_details {
    size          = each.value.size
    nsg_ids       = each.value.nsg_ids
    freeform_tags = each.value.freeform_tags
    defined_tags  = each.value.defined_tags

    dynamic "placement_configs" {
      for_each = each.value.availability_domains
      content {
        availability_domain = placement_configs.value
        subnet_id           = each.value.subnet_id

        dynamic "preemptible_node_config" {
          for_each = each.value.preemptible ? [1] : []
          content {
            preemption_action {
              type = "TERMINATE"
            }
          }
        }
      }
    }

    dynamic "node_pool_pod_network_option_details" {
      for_each = each.value.pod_subnet_id == null ? [] : [1]
      content {
        cni_type          = "OCI_VCN_IP_NATIVE"
        pod_subnet_ids    = [each.value.pod_subnet_id]
        pod_nsg_ids       = each.value.pod_nsg_ids
        max_pods_per_node = each.value.max_pods_per_node
      }
    }
  }

  lifecycle {
    ignore_changes = [
      node_config_details[0].size,
      defined_tags["Oracle-Tags.CreatedBy"],
      defined_tags["Oracle-Tags.CreatedOn"],
    ]
  }
}
