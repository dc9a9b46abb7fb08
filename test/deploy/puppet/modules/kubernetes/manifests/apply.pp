# Writes the file as the real type does, and leaves out its call to kubectl.
define kubernetes::apply (Array[String] $manifests, Enum['present', 'absent'] $ensure = 'present') {
  file { "${kubernetes::apply_dir}/${title}.yaml":
    ensure  => $ensure,
    content => $manifests.join("\n---\n"),
  }
}
