% See 'help resume'. As a method, it is not hidden by a user's own resume.m.
function resume (varargin)
  __parhive__ ("resume", varargin{:});
end
