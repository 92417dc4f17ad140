% See 'help RandStream'.
function varargout = create (varargin)
  [varargout{1:nargout}] = __parhive__ ("create", varargin{:});
end
