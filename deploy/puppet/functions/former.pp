# @summary What Hiera holds for a parameter of the class that this module replaces, else the default.
# @api private
function bellows::former(String $parameter, Any $default) >> Any {
  lookup("kubernetes_addons::cluster_autoscaler::${parameter}", { 'default_value' => $default })
}
