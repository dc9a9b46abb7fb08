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
  } elsif !$objects.empty {
    kubernetes::apply { $title: manifests => $documents }
  } elsif bellows::takes_parameter('kubernetes::apply', 'ensure') {
    kubernetes::apply { $title: ensure => 'absent', manifests => [] }
  } else {
    # Until February 2019 the type could only write its file.
    getvar('kubernetes::apply_dir').then |$applied| {
      file { "${applied}/${title}.yaml": ensure => 'absent' }
    }
  }
}
