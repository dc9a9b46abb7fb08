# Compiles many manifests for the cost of one start. Arguments: the cases as JSON, then Puppet's settings.
require 'json'
require 'puppet'
require 'puppet_pal'

cases = JSON.parse(ARGV.shift)
Puppet.initialize_settings(ARGV)
modulepath = Puppet[:basemodulepath].split(':')

results = cases.map do |given|
  Puppet::Pal.in_tmp_environment('test', modulepath: modulepath, facts: given['facts']) do |pal|
    pal.with_catalog_compiler do |compiler|
      compiler.evaluate_string(given['code'])
      compiler.compile_additions
      files = compiler.catalog_data_hash['resources'].select { |resource| resource['type'] == 'File' }
      { files: files.to_h { |file| [File.basename(file['title']), file['parameters']] } }
    end
  end
rescue Puppet::Error => e
  { error: e.message }
end
puts JSON.generate(results)
