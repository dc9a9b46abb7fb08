# A directory of the host that is mounted at the same path in the container.
type Bellows::Mount = Struct[{
  'name'               => Pattern[/\A[a-z0-9]([a-z0-9-]*[a-z0-9])?\z/],
  'mountPath'          => Pattern[/\A\//],
  Optional['readOnly'] => Boolean,
}]
