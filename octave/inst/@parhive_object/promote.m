% See 'help promote'. As a method, it is not hidden by a user's own promote.m.
function promote (varargin)
  __parhive__ ("promote", varargin{:});
end
