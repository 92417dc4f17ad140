% Calls a solver's objective at each of these points, on the pool.
function values = evaluate_points (objective, points)
  loop_name = "the loop of finite differences";
  if (ischar (objective))
    objective = str2func (objective);
  end
  values = cell (size (points));
  parfor k = 1:numel (points)
    values{k} = feval (objective, points{k});
  end
end
