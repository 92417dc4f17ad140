% See 'help recreate'. As a method, it is not hidden by a user's own recreate.m.
function copy = recreate (varargin)
  copy = __parhive__ ("recreate", varargin{:});
end
