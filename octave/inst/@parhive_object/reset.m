% See 'help RandStream'.
function reset (varargin)
  __parhive__ ("reset", varargin{:});
end
