% See 'help submit'. As a method, it is not hidden by a user's own submit.m.
function submit (varargin)
  __parhive__ ("submit", varargin{:});
end
