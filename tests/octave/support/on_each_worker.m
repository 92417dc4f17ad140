% A cell of what `fcn` returns on each worker. An idle pool gives each worker one first iteration.
function results = on_each_worker (fcn)
  pool = gcp ();
  pctRunOnAll ("1;");
  parfor k = 1:pool.NumWorkers
    results{k} = fcn ();
    task = getCurrentTask ();
    ids(k) = task.ID;
  end
  assert (ids, 1:pool.NumWorkers);
end
