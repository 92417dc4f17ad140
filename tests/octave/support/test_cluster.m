% The cluster that a conformance suite runs on. It has two workers.
function cluster = test_cluster ()
  cluster = parcluster (getenv ("PARHIVE_TEST_PROFILE"));
  if (strcmp (cluster.Type, "Local"))
    cluster.NumWorkers = 2;
  end
end
