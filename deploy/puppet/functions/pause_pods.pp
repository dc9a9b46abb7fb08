# @summary Overprovisioning in the classic way: low-priority pause pods, counted by cluster-proportional-autoscaler.
# @api private
function bellows::pause_pods(String $image, Hash $requests, Integer $cores_per_replica, Integer $nodes_per_replica, Boolean $rbac) >> Array[Hash] {
  [$name, $scaler, $account] = ['overprovisioning', 'overprovisioning-autoscaler', 'cluster-proportional-autoscaler']

  $pause = {
    'selector' => { 'matchLabels' => { 'run' => $name } },
    'template' => {
      'metadata' => { 'labels' => { 'run' => $name } },
      'spec'     => {
        'priorityClassName'             => $name,
        'terminationGracePeriodSeconds' => 0,
        'containers'                    => [
          { 'name' => 'reserve-resources', 'image' => 'registry.k8s.io/pause:3.10', 'resources' => { 'requests' => $requests } },
        ],
      },
    },
  }

  $command = ["/${account}", "--namespace=${name}", "--configmap=${scaler}", "--target=deployment/${name}", '--logtostderr=true', '--v=2']
  $proportional = {
    'replicas' => 1,
    'selector' => { 'matchLabels' => { 'app' => $scaler } },
    'template' => {
      'metadata' => { 'labels' => { 'app' => $scaler } },
      'spec'     => {
        'serviceAccountName' => if $rbac { $account },
        'containers'         => [{ 'name' => 'autoscaler', 'image' => $image, 'command' => $command }],
      },
    },
  }

  $terms = { 'coresPerReplica' => $cores_per_replica, 'nodesPerReplica' => $nodes_per_replica, 'min' => 1 }
  $linear = $terms.filter |$key, $value| { $value > 0 }.map |$key, $value| { "\"${key}\":${value}" }.join(',')

  $rules = [
    { 'apiGroups' => [''], 'resources' => ['nodes'], 'verbs' => ['list', 'watch'] },
    { 'apiGroups' => [''], 'resources' => ['configmaps'], 'verbs' => ['get', 'create'] },
    { 'apiGroups' => ['apps'], 'resources' => ['deployments/scale'], 'verbs' => ['get', 'update'] },
  ]
  $rights = if $rbac {
    [bellows::object('v1', 'ServiceAccount', $name, $account)] + bellows::role('ClusterRole', $account, $rules, $name, $account)
  } else {
    []
  }

  $objects = [
    bellows::object('v1', 'Namespace', undef, $name),
    bellows::object('scheduling.k8s.io/v1', 'PriorityClass', undef, $name, { 'value' => -1, 'globalDefault' => false }),
    bellows::object('v1', 'ConfigMap', $name, $scaler, { 'data' => { 'linear' => "{${linear}}" } }),
    bellows::object('apps/v1', 'Deployment', $name, $name, { 'spec' => $pause }),
    bellows::object('apps/v1', 'Deployment', $name, $scaler, { 'spec' => $proportional }),
  ]
  $objects + $rights
}
