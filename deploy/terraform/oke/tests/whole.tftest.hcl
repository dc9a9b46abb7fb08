mock_provider "oci" {}

mock_provider "oci" {
  alias = "home"
}

mock_provider "time" {}

variables {
  tenancy_id               = "ocid1.tenancy.oc1..t"
  compartment_id           = "ocid1.compartment.oc1..c"
  region                   = "us-phoenix-1"
  cluster_id               = "ocid1.cluster.oc1.phx.k"
  state_id                 = "prod"
  kubernetes_version       = "v1.33.1"
  worker_image_id          = "ocid1.image.oc1.phx.i"
  worker_subnet_id         = "ocid1.subnet.oc1.phx.s"
  availability_domains     = ["Uocm:PHX-AD-1"]
  cluster_autoscaler_image = "registry.example:5000/bellows:v1"
  create_iam_resources     = true
  create_iam_tag_namespace = true

  worker_pools = {
    host  = { size = 1, allow_autoscaler = true, compartment_id = "ocid1.compartment.oc1..hosts" }
    web   = { size = 2, min_size = 1, max_size = 3, autoscale = true }
    batch = { max_size = 9, autoscale = true, node_labels = { team = "ml" } }
    fixed = { size = 4 }
    later = { max_size = 5, autoscale = true, create = false }
  }
}

run "the_deployment_follows_the_pool_map" {
  assert {
    condition = flatten(regexall("--nodes=([^\"\\s]+)", output.manifest)) == [
      "0:9:${output.pool_ids.batch}",
      "1:3:${output.pool_ids.web}",
    ]
    error_message = "Exactly the autoscaled pools must be named, with their bounds."
  }

  assert {
    condition     = strcontains(output.manifest, "oke.oraclecloud.com/cluster_autoscaler: allowed")
    error_message = "The autoscaler must run on the host pool."
  }

  assert {
    condition     = strcontains(output.manifest, "apiVersion: policy/v1\n")
    error_message = "The manifest must not be rendered for the Kubernetes 1.20 that Helm assumes."
  }

  assert {
    condition     = contains(module.iam[0].statements, "Allow any-user to use tag-namespaces in tenancy where all {request.principal.id = 'ocid1.cluster.oc1.phx.k', target.tag-namespace.name = 'oke'}")
    error_message = "The cluster must be allowed to tag its nodes from a namespace in another compartment."
  }

  assert {
    condition     = output.dynamic_group_rule == "ALL {tag.oke.cluster_autoscaler.value = 'allowed', tag.oke.state_id.value = 'prod', ANY {instance.compartment.id = 'ocid1.compartment.oc1..hosts'}}"
    error_message = "Only this cluster's host pool may have the rights."
  }
}

run "a_host_pool_is_required" {
  command = plan

  variables {
    worker_pools = { web = { max_size = 3, autoscale = true }, host = { size = 1, allow_autoscaler = true, create = false } }
  }

  expect_failures = [var.worker_pools]
}

run "a_mistyped_attribute_is_refused" {
  command = plan

  variables {
    worker_pools = { host = { size = 1, allow_autoscaler = true }, web = { max_size = 3, min_nodes = 1, autoscale = true } }
  }

  expect_failures = [output.pool_ids]
}
