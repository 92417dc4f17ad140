% See 'help wait'. As a method, it is not hidden by a user's own wait.m.
function varargout = wait (varargin)
  has_reached = __parhive__ ("wait", varargin{:});
  varargout = repmat ({has_reached}, 1, nargout);
end
