% The option that parhive adds to optimset, which asks for it as for a solver's defaults.
function options = solver_options (~)
  options = struct ("UseParallel", false);
end
