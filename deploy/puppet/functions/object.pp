# @summary A Kubernetes object, with the label by which kube-addon-manager keeps it.
# @api private
function bellows::object(
  String           $api_version,
  String           $kind,
  Optional[String] $namespace,
  String           $name,
  Hash             $body   = {},
  Hash             $labels = {},
) >> Hash {
  # Pruning a namespace would take all that is in it, and a priority class cannot be changed.
  $mode = if $kind in ['Namespace', 'PriorityClass'] { 'EnsureExists' } else { 'Reconcile' }
  $metadata = {
    'name'      => $name,
    'namespace' => $namespace,
    'labels'    => $labels + { 'addonmanager.kubernetes.io/mode' => $mode },
  }
  $head = { 'apiVersion' => $api_version, 'kind' => $kind, 'metadata' => $metadata }
  $head + $body
}
