% See 'help RandStream'.
function stream = getGlobalStream (varargin)
  stream = __parhive__ ("getGlobalStream", varargin{:});
end
