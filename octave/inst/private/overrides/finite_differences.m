% Has the pool evaluate the objective at the points that a solver's differences need.
function outputs = finite_differences (stock, ~, objective, varargin)
  outputs = [];
  if (~isempty (objective))
    values = parhive.internal.evaluate_points (objective, __parhive__ ("recordPoints", stock, varargin{:}));
    outputs = {__parhive__("replayValues", stock, values, varargin{:})};
  end
end
