# @summary A role and its binding to a service account.
# @api private
function bellows::role(
  Enum['ClusterRole', 'Role'] $kind,
  String                      $name,
  Array[Hash]                 $rules,
  String                      $namespace,
  String                      $account,
) >> Array[Hash] {
  $group = 'rbac.authorization.k8s.io'
  $scope = if $kind == 'Role' { $namespace }
  $binding = {
    'roleRef'  => { 'apiGroup' => $group, 'kind' => $kind, 'name' => $name },
    'subjects' => [{ 'kind' => 'ServiceAccount', 'name' => $account, 'namespace' => $namespace }],
  }
  $objects = [
    bellows::object("${group}/v1", $kind, $scope, $name, { 'rules' => $rules }),
    bellows::object("${group}/v1", "${kind}Binding", $scope, $name, $binding),
  ]
  $objects
}
