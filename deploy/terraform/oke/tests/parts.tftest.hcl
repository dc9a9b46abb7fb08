mock_provider "oci" {}

mock_provider "time" {}

variables {
  cluster_id           = "ocid1.cluster.oc1.phx.k"
  compartment_id       = "ocid1.compartment.oc1..c"
  state_id             = "prod"
  tag_namespace        = "oke"
  kubernetes_version   = "v1.33.1"
  image_id             = "ocid1.image.oc1.phx.i"
  subnet_id            = "ocid1.subnet.oc1.phx.s"
  availability_domains = ["Uocm:PHX-AD-1"]
}

run "only_the_host_pool_is_tagged_and_labelled_as_allowed" {
  module {
    source = "./modules/pools"
  }

  variables {
    pools = {
      host = { size = 1, allow_autoscaler = true }
      web  = { size = 2, min_size = 1, max_size = 8, autoscale = true, defined_tags = { "oke.cluster_autoscaler" = "allowed" } }
    }
  }

  assert {
    condition = oci_containerengine_node_pool.fixed["host"].node_config_details[0].defined_tags == tomap({
      "oke.cluster_autoscaler" = "allowed", "oke.pool" = "host", "oke.role" = "worker", "oke.state_id" = "prod"
    })
    error_message = "The host pool's nodes must carry the tags that the dynamic group matches."
  }

  assert {
    condition = contains(
      [for label in oci_containerengine_node_pool.fixed["host"].initial_node_labels : "${label.key}=${label.value}"],
      "oke.oraclecloud.com/cluster_autoscaler=allowed",
    )
    error_message = "The host pool's nodes must carry the label that the deployment selects."
  }

  assert {
    condition     = oci_containerengine_node_pool.autoscaled["web"].node_config_details[0].defined_tags["oke.cluster_autoscaler"] == "managed"
    error_message = "An autoscaled pool must not get the rights."
  }
}

run "only_the_size_of_an_autoscaled_pool_is_left_alone" {
  module {
    source = "./modules/pools"
  }

  variables {
    kubernetes_version = "v1.34.1"
    pools = {
      host = { size = 2, allow_autoscaler = true }
      web  = { size = 5, min_size = 1, max_size = 8, autoscale = true }
    }
  }

  assert {
    condition     = oci_containerengine_node_pool.autoscaled["web"].node_config_details[0].size == 2
    error_message = "An autoscaled pool must keep the size that it has."
  }

  assert {
    condition     = oci_containerengine_node_pool.fixed["host"].node_config_details[0].size == 2
    error_message = "Another pool's size must follow the configuration."
  }

  assert {
    condition = alltrue([
      for pool in [oci_containerengine_node_pool.fixed["host"], oci_containerengine_node_pool.autoscaled["web"]] :
      pool.kubernetes_version == "v1.34.1"
    ])
    error_message = "Both kinds of pool must be upgradable."
  }
}

run "bad_pools_are_named" {
  command = plan

  module {
    source = "./modules/pools"
  }

  variables {
    pools = {
      both     = { size = 1, autoscale = true, allow_autoscaler = true }
      crossed  = { min_size = 3, max_size = 2, autoscale = true }
      empty    = { allow_autoscaler = true }
      negative = { size = -1 }
      virtual  = { mode = "virtual-node-pool" }
      zero     = { autoscale = true }
    }
  }

  expect_failures = [output.settings]

  assert {
    condition = local.faults == [
      "pool both: the autoscaler must not run on a pool that it resizes",
      "pool crossed: min_size <= size <= max_size must hold",
      "pool empty: allow_autoscaler needs a size of 1 or more",
      "pool negative: size, min_size and max_size must be whole and not negative",
      "pool virtual: mode must be node-pool",
      "pool zero: autoscale needs a max_size of 1 or more",
    ]
    error_message = "Each fault must name its pool and its cause."
  }
}

run "the_policy_covers_the_workers_and_the_network" {
  command = plan

  module {
    source = "./modules/iam"
  }

  variables {
    tenancy_id             = "ocid1.tenancy.oc1..t"
    host_compartment_ids   = ["hosts"]
    worker_compartment_ids = ["workers", "workers"]
    network_compartment_id = "network"
    create_tags            = true
  }

  override_data {
    target = data.oci_identity_tag_namespaces.all
    values = {
      tag_namespaces = [
        { id = "other", name = "other", compartment_id = "", defined_tags = {}, description = "", freeform_tags = {}, is_retired = false, state = "ACTIVE", time_created = "" },
        { id = "ours", name = "OKE", compartment_id = "", defined_tags = {}, description = "", freeform_tags = {}, is_retired = false, state = "ACTIVE", time_created = "" },
      ]
    }
  }

  assert {
    condition = [for line in oci_identity_policy.autoscaler.statements : trimprefix(line, "Allow dynamic-group bellows-prod to ")] == [
      "manage cluster-node-pools in compartment id workers",
      "manage compute-management-family in compartment id workers",
      "manage instance-family in compartment id workers",
      "manage volume-family in compartment id workers",
      "inspect compartments in compartment id workers",
      "use subnets in compartment id workers",
      "use vnics in compartment id workers",
      "read virtual-network-family in compartment id workers",
      "use subnets in compartment id network",
      "use vnics in compartment id network",
      "read virtual-network-family in compartment id network",
      "use tag-namespaces in tenancy where target.tag-namespace.name = 'oke'",
      "Allow any-user to use tag-namespaces in tenancy where all {request.principal.id = 'ocid1.cluster.oc1.phx.k', target.tag-namespace.name = 'oke'}",
    ]
    error_message = "The policy must grant each right once, and none in the hosts' compartment."
  }

  assert {
    condition     = time_sleep.propagation.create_duration == "60s"
    error_message = "New tags and rights must get time to take effect."
  }

  assert {
    condition     = [for tag in oci_identity_tag.this : tag.tag_namespace_id] == ["ours", "ours", "ours", "ours"]
    error_message = "The four tags must go into the namespace that exists."
  }
}
