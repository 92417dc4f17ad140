% See 'help cancel'. As a method, it is not hidden by a user's own cancel.m.
function cancel (varargin)
  __parhive__ ("cancel", varargin{:});
end
