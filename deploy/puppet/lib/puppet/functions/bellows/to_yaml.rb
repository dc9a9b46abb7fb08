require 'json'
require 'yaml'

# One YAML document with no leading `---`, and without the keys whose value is undef.
Puppet::Functions.create_function(:'bellows::to_yaml') do
  dispatch :to_document do
    param 'Hash', :data
  end

  def to_document(data)
    # The trip through JSON unshares repeated values, which YAML would write as aliases.
    JSON.parse(JSON.generate(compact(data))).to_yaml(line_width: -1).delete_prefix("---\n")
  end

  def compact(value)
    case value
    when Hash then value.compact.transform_values { |entry| compact(entry) }
    when Array then value.compact.map { |entry| compact(entry) }
    else value
    end
  end
end
