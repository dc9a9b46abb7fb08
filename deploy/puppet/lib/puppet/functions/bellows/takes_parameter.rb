# @summary Whether a defined type has a parameter.
# @api private
Puppet::Functions.create_function(:'bellows::takes_parameter') do
  dispatch :takes_parameter do
    param 'String[1]', :type
    param 'String[1]', :parameter
    return_type 'Boolean'
  end

  def takes_parameter(type, parameter)
    closure_scope.environment.known_resource_types.find_definition(type).arguments.key?(parameter)
  end
end
