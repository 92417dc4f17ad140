% Submits a job if it is pending, and waits for its end.
function run_to_end (job)
  if (strcmp (job.State, "pending"))
    submit (job);
  end
  assert (wait (job, "finished", 120), "job %d has not finished", job.ID);
end
