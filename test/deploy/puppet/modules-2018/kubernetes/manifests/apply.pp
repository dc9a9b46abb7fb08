# The type as it was until February 2019, when it could not remove a file.
define kubernetes::apply (Array[String] $manifests) {
  file { "${kubernetes::apply_dir}/${title}.yaml":
    ensure  => 'file',
    content => $manifests.join("\n---\n"),
  }
}
