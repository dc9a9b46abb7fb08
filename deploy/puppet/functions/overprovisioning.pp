# @summary Checks the overprovisioning parameters, and gives either a `policy` with headroom or the `pause_pods`.
# @api private
function bellows::overprovisioning(Hash $given) >> Hash {
  $given.each |$parameter, $value| {
    if $value =~ Integer[default, -1] { fail("${parameter} must not be negative") }
  }
  [$millicores, $megabytes] = [$given['reserved_millicores_per_replica'], $given['reserved_megabytes_per_replica']]
  [$cores, $nodes, $replicas] = [$given['cores_per_replica'], $given['nodes_per_replica'], $given['replica_count']]
  [$image, $version] = [$given['proportional_image'], $given['proportional_version']].map |$text| { unless $text.empty { $text } }
  $proportional = $cores + $nodes > 0

  if $millicores + $megabytes == 0 { fail('overprovisioning needs reserved_millicores_per_replica or reserved_megabytes_per_replica') }
  if $proportional and $replicas > 0 { fail('replica_count cannot be combined with cores_per_replica or nodes_per_replica') }
  if $replicas > 10000 { fail('replica_count must be at most 10000') }
  $slot = { 'cpu' => "${millicores}m", 'memory' => "${megabytes}Mi" }

  if $image or $version {
    unless $proportional { fail('proportional_image and proportional_version need cores_per_replica or nodes_per_replica') }
    if $cores > 0 and $millicores >= $cores * 1000 {
      fail('reserved_millicores_per_replica must be below cores_per_replica, or pause pods grow the cluster without end')
    }
    # Old releases have a repository for each architecture and tags without a v, so neither default fits them.
    if ($image =~ Pattern[/-(amd64|arm|arm64|ppc64le)\z/] and !$version) or ($version =~ Pattern[/\A(0|1\.[0-7])\./] and !$image) {
      fail("'${image}${version}' is of an old cluster-proportional-autoscaler: set both proportional_image and proportional_version, or neither")
    }
    $repository = $image.lest || { 'registry.k8s.io/cpa/cluster-proportional-autoscaler' }
    $tag = $version.lest || { 'v1.9.0' }
    return({ 'pause_pods' => bellows::pause_pods("${repository}:${tag}", $slot, $cores, $nodes, $given['rbac']) })
  }

  $headroom = {
    'name'   => 'overprovisioning',
    'slot'   => $slot,
    'slots'  => unless $proportional { max(1, $replicas) },
    'linear' => if $proportional { { 'coresPerSlot' => $cores, 'nodesPerSlot' => $nodes } },
  }
  return({ 'policy' => { 'version' => 1, 'headroom' => [$headroom] } })
}
