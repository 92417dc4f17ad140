% See 'help validate'. As a method, it is not hidden by a user's own validate.m.
function validate (varargin)
  __parhive__ ("validate", varargin{:});
end
