% See 'help demote'. As a method, it is not hidden by a user's own demote.m.
function demote (varargin)
  __parhive__ ("demote", varargin{:});
end
