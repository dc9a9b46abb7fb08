# @summary Deploys Bellows in place of kubernetes_addons::cluster_autoscaler.
#
# It has that class's parameters and reads its Hiera keys, but for `image` and `version`.
#
# @param image The repository to which you pushed Bellows.
# @param version The image's tag without its `v`. Empty means this module's version.
# @param limit_cpu The container's CPU limit.
# @param limit_mem The container's memory limit.
# @param request_cpu The container's CPU request.
# @param request_mem The container's memory request.
# @param instance_pool_names The pools to scale. A pool's group is `<cluster_name>-kubernetes-<name>`.
# @param min_instances The least size of each pool, in the same order.
# @param max_instances The greatest size of each pool, in the same order.
# @param enable_overprovisioning Keep spare capacity.
# @param proportional_image Keep it with pause pods and this cluster-proportional-autoscaler, not with built-in headroom.
# @param proportional_version That image's tag. It too asks for pause pods.
# @param reserved_millicores_per_replica The CPU of one spare slot.
# @param reserved_megabytes_per_replica The memory of one spare slot, in MiB.
# @param cores_per_replica One slot for this many cores.
# @param nodes_per_replica One slot for this many nodes.
# @param replica_count A fixed number of slots; 0 means 1.
# @param ca_mounts The host's directories of CA certificates. By default those of its OS family.
# @param cloud_provider By default that of class `kubernetes`.
# @param aws_region By default, on aws, the region of the host.
# @param scale_down_utilization_threshold The share of a node's capacity below which it may be removed.
# @param ensure `absent` removes the manifests.
# @param cluster_name By default that of class `kubernetes`.
# @param rbac Whether to create accounts and roles. By default it follows class `kubernetes`, and is on without it.
# @param manifest_dir An existing directory to write the manifests to, in place of using `kubernetes::apply`.
class bellows::cluster_autoscaler (
  String                    $image                            = 'kube-bellows',
  String                    $version                          = '',
  String                    $limit_cpu                        = bellows::former('limit_cpu', '200m'),
  String                    $limit_mem                        = bellows::former('limit_mem', '500Mi'),
  String                    $request_cpu                      = bellows::former('request_cpu', '100m'),
  String                    $request_mem                      = bellows::former('request_mem', '300Mi'),
  Array[String]             $instance_pool_names              = bellows::former('instance_pool_names', []),
  Array[Integer]            $min_instances                    = bellows::former('min_instances', []),
  Array[Integer]            $max_instances                    = bellows::former('max_instances', []),
  Optional[Boolean]         $enable_overprovisioning          = bellows::former('enable_overprovisioning', undef),
  Optional[String]          $proportional_image               = bellows::former('proportional_image', undef),
  Optional[String]          $proportional_version             = bellows::former('proportional_version', undef),
  Integer                   $reserved_millicores_per_replica  = bellows::former('reserved_millicores_per_replica', 0),
  Integer                   $reserved_megabytes_per_replica   = bellows::former('reserved_megabytes_per_replica', 0),
  Integer                   $cores_per_replica                = bellows::former('cores_per_replica', 0),
  Integer                   $nodes_per_replica                = bellows::former('nodes_per_replica', 0),
  Integer                   $replica_count                    = bellows::former('replica_count', 0),
  Any                       $ca_mounts                        = bellows::former('ca_mounts', undef),
  Any                       $cloud_provider                   = bellows::former('cloud_provider', undef),
  Any                       $aws_region                       = bellows::former('aws_region', undef),
  Optional[Float]           $scale_down_utilization_threshold = bellows::former('scale_down_utilization_threshold', undef),
  Enum['present', 'absent'] $ensure                           = bellows::former('ensure', 'present'),
  Optional[String[1]]       $cluster_name                     = undef,
  Optional[Boolean]         $rbac                             = undef,
  Optional[String[1]]       $manifest_dir                     = undef,
) {
  unless $manifest_dir {
    unless defined('kubernetes::apply') { fail('set manifest_dir, or install the kubernetes module that defines kubernetes::apply') }
    require kubernetes
  }

  if $ensure == 'present' {
    $cluster = $cluster_name.lest || { getvar('kubernetes::cluster_name') }
    if $cluster.empty { fail('cluster name must be defined: set cluster_name here or in class kubernetes') }

    $provider = $cloud_provider.lest || { getvar('kubernetes::cloud_provider') }
    $providers = ['aws', 'azure', 'clusterapi', 'externalgrpc', 'gce', 'oci', 'oci-oke', 'rancher']
    unless $provider =~ Enum[*$providers] { fail("cloud_provider must be one of ${providers.join(', ')}, not '${provider}'") }

    $zone = if $provider == 'aws' { $facts.dig('ec2_metadata', 'placement', 'availability-zone') }
    $region = $aws_region.lest || { $zone.then |$name| { $name.chop } }
    unless $region =~ Optional[String] { fail("aws_region must be a string, not ${region}") }

    $uses_rbac = $rbac.lest || { 'RBAC' in getvar('kubernetes::_authorization_mode', ['RBAC']) }

    $mounts = $ca_mounts.lest || {
      $certs = { 'name' => 'ssl-certs', 'mountPath' => '/etc/ssl/certs', 'readOnly' => true }
      $pki = { 'name' => 'ssl-pki', 'mountPath' => '/etc/pki', 'readOnly' => true }
      if $facts.dig('os', 'family') == 'RedHat' { [$certs, $pki] } else { [$certs] }
    }
    unless $mounts =~ Array[Bellows::Mount] { fail('ca_mounts must be a list of name, an absolute mountPath and, if you like, readOnly') }

    unless $scale_down_utilization_threshold =~ Optional[Float[0.0, 1.0]] { fail('scale_down_utilization_threshold must be from 0 to 1') }

    $tag = if $version.empty { '0.1.0' } else { $version }
    unless $tag =~ /\A\d([\w.-]{0,60}[A-Za-z0-9])?\z/ { fail("version must be a tag without its v, such as 0.1.0, not '${version}'") }
    unless $image =~ /\A([^\s\/@]+\/)*[^\s\/@:]+\z/ { fail("image must be a repository without a tag, not '${image}'") }
    if $image =~ /(\A|\/)cluster-autoscaler\z/ { warning("image ${image} looks like Cluster Autoscaler's; name your build of Bellows") }

    $bounds = { 'cpu' => [$request_cpu, $limit_cpu], 'mem' => [$request_mem, $limit_mem] }
    $bounds.each |$resource, $pair| {
      if bellows::amount("request_${resource}", $pair[0]) > bellows::amount("limit_${resource}", $pair[1]) {
        fail("request_${resource}, ${pair[0]}, is above limit_${resource}, ${pair[1]}")
      }
    }

    $spare = if $enable_overprovisioning {
      bellows::overprovisioning(
        'reserved_millicores_per_replica' => $reserved_millicores_per_replica,
        'reserved_megabytes_per_replica'  => $reserved_megabytes_per_replica,
        'cores_per_replica'               => $cores_per_replica,
        'nodes_per_replica'               => $nodes_per_replica,
        'replica_count'                   => $replica_count,
        'proportional_image'              => $proportional_image,
        'proportional_version'            => $proportional_version,
        'rbac'                            => $uses_rbac,
      )
    }
    [$policy, $pause_pods] = [$spare.dig('policy'), $spare.dig('pause_pods')]

    $container = {
      'image'     => "${image}:v${tag}",
      'env'       => unless $region.empty { [{ 'name' => 'AWS_REGION', 'value' => $region }] },
      'resources' => {
        'limits'   => { 'cpu' => $limit_cpu, 'memory' => $limit_mem },
        'requests' => { 'cpu' => $request_cpu, 'memory' => $request_mem },
      },
      'command'   => [
        './cluster-autoscaler',
        '--v=4',
        "--cloud-provider=${provider}",
        '--skip-nodes-with-local-storage=false',
        *bellows::node_flags("${cluster}-kubernetes-", $instance_pool_names, $min_instances, $max_instances),
        '--skip-nodes-with-system-pods=false',
        '--balance-similar-node-groups',
        if $pause_pods { '--expendable-pods-priority-cutoff=-10' },
        $scale_down_utilization_threshold.then |$share| { "--scale-down-utilization-threshold=${share}" },
        if $policy { '--policy-file=/etc/bellows/policy.yaml' },
      ],
    }
    $autoscaler = bellows::autoscaler($container, $tag, $mounts, $policy, $uses_rbac)
  } else {
    [$autoscaler, $pause_pods] = [[], []]
  }

  bellows::manifest {
    default:
      directory => $manifest_dir;
    'cluster-autoscaler':
      objects => $autoscaler;
    'cluster-autoscaler-overprovisioning':
      objects => $pause_pods.lest || { [] };
  }
}
