% Warns once that a solver ignores UseParallel, and leaves the call to it.
function outputs = serial_solver (stock, ~, varargin)
  persistent warned
  [outputs, name] = deal ([], func2str (stock));
  if (~any (strcmp (warned, name)))
    warned = [warned, {name}];
    warning ("parhive:solver:serial", ...
             "%s runs on one core, as it takes no finite differences. Leave UseParallel out, or use fminunc or fsolve.", name);
  end
end
