# @summary The value of the Kubernetes quantity in a parameter.
# @api private
function bellows::amount(String $parameter, String $quantity) >> Float {
  $units = {
    ''   => 1,
    'm'  => 0.001,
    'k'  => 1e3,
    'M'  => 1e6,
    'G'  => 1e9,
    'T'  => 1e12,
    'Ki' => 1 << 10,
    'Mi' => 1 << 20,
    'Gi' => 1 << 30,
    'Ti' => 1 << 40,
  }
  $parts = $quantity.match(/\A(\d*\.?\d+(?:[eE]\d+)?)([A-Za-z]*)\z/)
  unless $parts and $units[$parts[2]] { fail("${parameter} must be a quantity, such as 200m or 500Mi, not '${quantity}'") }
  Float($parts[1].regsubst(/\A\./, '0.')) * $units[$parts[2]]
}
