% Runs the parallel package's function on the pool.
function outputs = parcellfun (~, count, varargin)
  outputs = parhive.internal.map_on_pool ("parcellfun", count, varargin{:});
end
