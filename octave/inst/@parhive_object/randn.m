% See 'help RandStream'.
function numbers = randn (varargin)
  numbers = __parhive__ ("draw", "randn", varargin{:});
end
