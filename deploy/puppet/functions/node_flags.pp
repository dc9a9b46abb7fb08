# @summary One `--nodes` flag for each instance pool.
# @api private
function bellows::node_flags(String $prefix, Array[String] $names, Array[Integer] $minimums, Array[Integer] $maximums) >> Array[String] {
  if $names.empty { fail('instance_pool_names is empty, so there is nothing to scale') }
  unless $minimums.length == $names.length and $maximums.length == $names.length {
    fail("instance_pool_names, min_instances and max_instances must be equally long, but have ${names.length}, ${minimums.length} and ${maximums.length} entries")
  }
  if $names.unique != $names { fail('instance_pool_names names a pool twice') }

  $names.map |$index, $name| {
    [$min, $max] = [$minimums[$index], $maximums[$index]]
    if $name.strip.empty { fail("instance_pool_names[${index}] is empty") }
    unless $min >= 0 and $min <= $max { fail("pool ${name} needs 0 <= min_instances <= max_instances, but has ${min} and ${max}") }
    "--nodes=${min}:${max}:${prefix}${name}"
  }
}
