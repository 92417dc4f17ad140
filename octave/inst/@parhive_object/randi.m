% See 'help RandStream'.
function numbers = randi (varargin)
  numbers = __parhive__ ("draw", "randi", varargin{:});
end
