% Turns on parallel_local for the optim package's finite differences, unless its caller has chosen a parallel way.
function outputs = optim_differences (stock, ~, varargin)
  outputs = [];
  if (numel (varargin) == 3 && isstruct (varargin{3}))
    hook = varargin{3};
    is_on = @(name) isfield (hook, name) && ~isempty (hook.(name)) && ~isequal (hook.(name), false);
    if (~is_on ("parallel_local") && ~is_on ("parallel_net"))
      if (~exist ("pararrayfun"))
        error ("parhive:usage", "UseParallel needs pararrayfun here. Turn on the setting ReplaceParcellfun.");
      end
      outputs = {stock(varargin{1:2}, setfield (hook, "parallel_local", true))};
    end
  end
end
