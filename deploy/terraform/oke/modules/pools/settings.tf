locals {
  sizes = { for name, pool in var.pools : name => coalesce(pool.size, pool.min_size, 0) }

  settings = {
    for name, pool in var.pools : name => merge(pool, {
      size                 = local.sizes[name]
      min_size             = coalesce(pool.min_size, local.sizes[name])
      max_size             = coalesce(pool.max_size, local.sizes[name])
      compartment_id       = coalesce(pool.compartment_id, var.compartment_id)
      kubernetes_version   = coalesce(pool.kubernetes_version, var.kubernetes_version)
      image_id             = coalesce(pool.image_id, var.image_id)
      availability_domains = coalesce(pool.availability_domains, var.availability_domains)
      subnet_id            = coalesce(pool.subnet_id, var.subnet_id)
      pod_subnet_id        = pool.pod_subnet_id != null ? pool.pod_subnet_id : var.pod_subnet_id
    }) if pool.create
  }

  faults = flatten([
    for name, pool in local.settings : [
      for fault, found in {
        "mode must be node-pool"                                     = pool.mode != "node-pool"
        "size, min_size and max_size must be whole and not negative" = anytrue([for n in [pool.size, pool.min_size, pool.max_size] : n < 0 || floor(n) != n])
        "min_size <= size <= max_size must hold"                     = pool.autoscale && (pool.min_size > pool.size || pool.size > pool.max_size)
        "autoscale needs a max_size of 1 or more"                    = pool.autoscale && pool.max_size < 1
        "the autoscaler must not run on a pool that it resizes"      = pool.autoscale && pool.allow_autoscaler
        "allow_autoscaler needs a size of 1 or more"                 = pool.allow_autoscaler && pool.size < 1
      } : "pool ${name}: ${fault}" if found
    ]
  ])

  states = {
    for name, pool in local.settings : name => pool.autoscale ? "managed" : pool.allow_autoscaler ? "allowed" : "disabled"
  }

  tags = {
    for name, state in local.states : name => { cluster_autoscaler = state, role = "worker", pool = name, state_id = var.state_id }
  }

  # The module's own keys come last: they decide where the autoscaler runs and who has its rights.
  pools = {
    for name, pool in local.settings : name => merge(pool, {
      freeform_tags = merge(pool.freeform_tags, { for key, value in local.tags[name] : key => value if var.tag_namespace == null })
      defined_tags  = merge(pool.defined_tags, { for key, value in local.tags[name] : "${var.tag_namespace}.${key}" => value if var.tag_namespace != null })
      node_labels = merge(pool.node_labels, {
        "oke.oraclecloud.com/cluster_autoscaler" = local.states[name]
        "oke.oraclecloud.com/pool.name"          = name
        "oke.oraclecloud.com/pool.mode"          = pool.mode
        "oke.oraclecloud.com/tf.state_id"        = var.state_id
      })
    })
  }
}
