# @summary The objects that run Bellows on the control plane's nodes.
# @api private
function bellows::autoscaler(Hash $container, String $version, Array $ca_mounts, Optional[Hash] $policy, Boolean $rbac) >> Array[Hash] {
  [$namespace, $name] = ['kube-system', 'cluster-autoscaler']
  $labels = { 'app' => $name, 'version' => $version }
  $roles = ['node-role.kubernetes.io/control-plane', 'node-role.kubernetes.io/master']
  $probe = { 'httpGet' => { 'path' => '/health-check', 'port' => 8085 }, 'timeoutSeconds' => 5 }

  $pod = {
    'serviceAccountName' => if $rbac { $name },
    'priorityClassName'  => 'system-cluster-critical',
    # The cloud's rights come from the instance role of the control plane.
    'hostNetwork'        => true,
    'affinity'           => {
      'nodeAffinity' => {
        'requiredDuringSchedulingIgnoredDuringExecution' => {
          'nodeSelectorTerms' => $roles.map |$key| { { 'matchExpressions' => [{ 'key' => $key, 'operator' => 'Exists' }] } },
        },
      },
    },
    'tolerations'        => $roles.map |$key| { { 'key' => $key, 'operator' => 'Exists', 'effect' => 'NoSchedule' } } + [
      { 'key' => 'CriticalAddonsOnly', 'operator' => 'Exists' },
    ],
    'volumes'            => $ca_mounts.map |$mount| { { 'name' => $mount['name'], 'hostPath' => { 'path' => $mount['mountPath'] } } } + [
      if $policy { { 'name' => 'policy', 'configMap' => { 'name' => "${name}-policy" } } },
    ],
    'containers'         => [
      $container + {
        'name'            => $name,
        'imagePullPolicy' => 'Always',
        'startupProbe'    => $probe + { 'failureThreshold' => 30 },
        'livenessProbe'   => $probe,
        'volumeMounts'    => $ca_mounts + [if $policy { { 'name' => 'policy', 'mountPath' => '/etc/bellows', 'readOnly' => true } }],
        'securityContext' => {
          'allowPrivilegeEscalation' => false,
          'readOnlyRootFilesystem'   => true,
          'capabilities'             => { 'drop' => ['ALL'] },
        },
      },
    ],
  }

  $spec = {
    'replicas' => 1,
    # On the host's network, a second pod on the same node would find the port taken.
    'strategy' => { 'rollingUpdate' => { 'maxSurge' => 0, 'maxUnavailable' => 1 } },
    'selector' => { 'matchLabels' => { 'app' => $name } },
    'template' => {
      'metadata' => { 'labels' => $labels, 'annotations' => { 'prometheus.io/scrape' => 'true', 'prometheus.io/port' => '8085' } },
      'spec'     => $pod,
    },
  }

  $objects = [
    if $rbac {
      [
        bellows::object('v1', 'ServiceAccount', $namespace, $name),
        bellows::role('ClusterRole', "system:${name}", lookup('bellows::cluster_role_rules'), $namespace, $name),
        bellows::role('Role', "system:${name}-status", lookup('bellows::role_rules'), $namespace, $name),
      ]
    },
    if $policy {
      bellows::object('v1', 'ConfigMap', $namespace, "${name}-policy", { 'data' => { 'policy.yaml' => bellows::to_yaml($policy) } })
    },
    bellows::object('apps/v1', 'Deployment', $namespace, $name, { 'spec' => $spec }, $labels + { 'kubernetes.io/cluster-service' => 'true' }),
  ]
  $objects.flatten.filter |$object| { $object =~ NotUndef }
}
