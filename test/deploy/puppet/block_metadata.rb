# Loaded ahead of Puppet. Facter reads its blocklist only from /etc, which a test must not write to.
module Facter
  class ConfigReader
    singleton_class.prepend(Module.new do
      def default_path
        File.join(__dir__, 'facter.conf')
      end
    end)
  end
end

require 'facter'
missing = %w[ec2_metadata gce az_metadata cloud] - Facter::Options[:blocked_facts].to_a
abort "Facter would ask the metadata service for #{missing.join(', ')}" unless missing.empty?
