% Makes UseParallel the default of the optim package's parallel_local.
function outputs = optim_parallel_local (stock, ~, settings, ~)
  outputs = {stock(settings, true)};
end
