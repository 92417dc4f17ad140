% The pool that the suites of spmd run on. Blocks take 1, 2, 3 or all of its workers.
function pool = pool_of_eight ()
  pool = gcp ("nocreate");
  if (isempty (pool) || pool.NumWorkers ~= 8)
    delete (pool);
    pool = parpool (getenv ("PARHIVE_TEST_PROFILE"), 8);
  end
end
