locals {
  name = "bellows-${var.state_id}"

  worker_rights = [
    "manage cluster-node-pools",
    "manage compute-management-family",
    "manage instance-family",
    "manage volume-family",
    "inspect compartments",
  ]
  network_rights = ["use subnets", "use vnics", "read virtual-network-family"]

  grants = distinct(concat(
    setproduct(var.worker_compartment_ids, concat(local.worker_rights, local.network_rights)),
    var.network_compartment_id == null ? [] : setproduct([var.network_compartment_id], local.network_rights),
  ))

  in_host_compartment = join(", ", [for id in distinct(var.host_compartment_ids) : "instance.compartment.id = '${id}'"])
}

# A compartment alone would give these rights to every instance in it, and the first tag alone to every cluster's hosts.
resource "oci_identity_dynamic_group" "hosts" {
  compartment_id = var.tenancy_id
  name           = local.name
  description    = "The nodes that run the autoscaler of cluster ${var.state_id}"
  matching_rule = format(
    "ALL {tag.%[1]s.cluster_autoscaler.value = 'allowed', tag.%[1]s.state_id.value = '%[2]s', ANY {%[3]s}}",
    var.tag_namespace, var.state_id, local.in_host_compartment,
  )
}

resource "oci_identity_policy" "autoscaler" {
  compartment_id = var.tenancy_id
  name           = local.name
  description    = "Lets the autoscaler of cluster ${var.state_id} resize its node pools"
  statements = concat(
    [for grant in local.grants : "Allow dynamic-group ${oci_identity_dynamic_group.hosts.name} to ${grant[1]} in compartment id ${grant[0]}"],
    # New nodes carry the pool's defined tags.
    ["Allow dynamic-group ${oci_identity_dynamic_group.hosts.name} to use tag-namespaces in tenancy where target.tag-namespace.name = '${var.tag_namespace}'"],
    # OKE tags the nodes as the cluster, which by itself may use only the namespaces of its own compartment.
    var.cluster_id == null ? [] : ["Allow any-user to use tag-namespaces in tenancy where all {request.principal.id = '${var.cluster_id}', target.tag-namespace.name = '${var.tag_namespace}'}"],
  )
}

# Other services refuse a new tag, and do not know of a new right, for some time after IAM has made it.
resource "time_sleep" "propagation" {
  create_duration = var.propagation_delay

  triggers = {
    tags       = join(",", [for tag in oci_identity_tag.this : tag.id])
    statements = sha256(join("\n", oci_identity_policy.autoscaler.statements))
  }
}
