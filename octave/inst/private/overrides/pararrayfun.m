% Runs the parallel package's function on the pool.
function outputs = pararrayfun (~, count, varargin)
  outputs = parhive.internal.map_on_pool ("pararrayfun", count, varargin{:});
end
