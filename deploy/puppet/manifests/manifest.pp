# @summary One file of Kubernetes objects, which is removed when there are none.
# @api private
define bellows::manifest (Array[Hash] $objects, Optional[String] $directory = undef) {
  $documents = $objects.map |$object| { bellows::to_yaml($object) }

  if $directory {
    file { "${directory}/${title}.yaml":
      ensure  => if $objects.empty { 'absent' } else { 'file' },
      mode    => '0640',
      content => $documents.join("---\n"),
    }
  } else {
    kubernetes::apply { $title:
      ensure    => if $objects.empty { 'absent' } else { 'present' },
      manifests => $documents,
    }
  }
}
