% See 'help RandStream'.
function varargout = setGlobalStream (varargin)
  varargout = repmat ({__parhive__("setGlobalStream", varargin{:})}, 1, nargout);
end
