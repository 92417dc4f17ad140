% See 'help RandStream'.
function numbers = rand (varargin)
  numbers = __parhive__ ("draw", "rand", varargin{:});
end
