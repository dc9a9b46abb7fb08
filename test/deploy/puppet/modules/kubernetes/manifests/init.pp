# Stands in for the module that sets up the cluster, with the variables that Bellows reads from it.
class kubernetes (
  $cluster_name = 'prod',
  $cloud_provider = 'aws',
  $authorization_mode = ['Node', 'RBAC'],
  $apply_dir = '/etc/kubernetes/apply',
) {
  $_authorization_mode = $authorization_mode
}
