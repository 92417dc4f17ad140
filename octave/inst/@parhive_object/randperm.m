% See 'help RandStream'.
function numbers = randperm (varargin)
  numbers = __parhive__ ("draw", "randperm", varargin{:});
end
