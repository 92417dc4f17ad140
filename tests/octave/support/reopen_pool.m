% A new pool of three on the cluster that the suite runs on.
function pool = reopen_pool ()
  delete (gcp ("nocreate"));
  pool = parpool (getenv ("PARHIVE_TEST_PROFILE"), 3);
end
