% Submits a job if it is pending, and gives its outputs once it has finished.
function outputs = results_of (job)
  run_to_end (job);
  outputs = fetchOutputs (job);
end
