## Placement and reasons. Every back end passes this suite.

%!shared c
%! c = test_cluster ();

%!function hog (megabytes)
%!  kept = ones (megabytes * 2^17, 1);
%!  kept(1) = 2;
%!  pause (60);
%!endfunction

%!test
%! job = createJob (c);
%! assert (get (job, {"MaxTasksPerNode", "MemoryPerTask", "NumThreads", "NumWorkersRange", "Placement", "Reason"}),
%!         {Inf, [], 1, [1 Inf], "spread", ""});
%! set (job, "memorypertask", "4 GB", "Nodes", "a, b", "NodeTags", {"gpu"}, "Placement", "PACK", "MaximumNumberOfWorkers", 3);
%! copy = recreate (job);
%! assert (get (copy, {"MemoryPerTask", "Nodes", "NodeTags", "Placement", "NumWorkersRange"}),
%!         {2^32, {"a", "b"}, {"gpu"}, "pack", [1 3]});
%! assert (regexp (evalc ("copy"), "MemoryPerTask: '4.0 GB'"));
%!error <at least 1 MB> createJob (c, "MemoryPerTask", 4)
%!error <a whole number from 1 up> createJob (c, "MaxTasksPerNode", 0)
%!error <least and the most> createJob (c, "NumWorkersRange", [3 2])
%!error <'spread', 'pack'> createJob (c, "Placement", "tight")
%!error <size of its pool> batch (c, @rand, 1, {}, "Pool", 1, "NumWorkersRange", [1 9])

## A limit that is set after createJob counts too.
%!test
%! [folder, cleanup] = scratch_folder ();
%! job = createJob (c);
%! job.NumWorkersRange = [1 1];
%! createTask (job, @hold_until, 1, {{folder}, {folder}});
%! submit (job);
%! wait_until (@() strfind (job.Reason, "running, with 1 task still to start: it has the 1 worker that its NumWorkersRange"));
%! run_to_end (batch (c, @plus, 1, {1, 2}));
%! assert ({job.Tasks.State}, {"running", "pending"});
%! delete (job);
%!test
%! [folder, cleanup] = scratch_folder ();
%! first = batch (c, @hold_until, 1, {folder});
%! wait (first, "running");
%! both = createJob (c, "NumWorkersRange", [2 2]);
%! createTask (both, @rand, 1, {{}, {}});
%! submit (both);
%! later = batch (c, @rand, 1, {});
%! wait_until (@() strfind (both.Reason, sprintf ("1 with job %d", first.ID)));
%! wait_until (@() strfind (later.Reason, sprintf ("job %d", both.ID)));
%! assert ({both.State, later.State}, {"queued", "queued"});
%! assert (strfind (evalc ("both"), both.Reason));
%! write_text (fullfile (folder, "go"), "");
%! wait ([both, later]);
%! assert (both.StartDateTime <= later.StartDateTime && isempty (both.Reason));

%!test
%! job = batch (c, @() fftw ("threads"), 1, {}, "NumThreads", 3);
%! run_to_end (job);
%! assert (fetchOutputs (job), {3});

%!test
%! job = createJob (c, "MemoryPerTask", "300M");
%! createTask (job, {@hog, @() numel (ones (1000))}, 0, {{500}, {}});
%! run_to_end (job);
%! assert ({job.Tasks.ErrorIdentifier}, {"parhive:task:memory", ""});
%! assert (regexp (job.Tasks(1).ErrorMessage, 'using [3-5]\d\d MB of memory, over its MemoryPerTask of 300 MB'));
%!test
%! pool = parpool (c, 1, "MemoryPerTask", "300M", "NumThreads", 2);
%! closing = onCleanup (@() delete (pool));
%! warning ("off", "parhive:future:retry", "local");
%! future = parfeval (@hog, 0, 500);
%! wait (future);
%! assert (pool.NumThreads == 2 && strfind (future.Error.message, "over its MemoryPerTask of 300 MB"));

%!test
%! warning ("error", "parhive:job:unfit", "local");
%! for need = {"MemoryPerTask", "900T", "MemoryPerTask is"; "Nodes", "nowhere", "Nodes"; "NodeTags", "gpu", "tag 'gpu'"}'
%!   fail ("batch (c, @rand, 1, {}, need{1:2})", need{3});
%!   fail ("parpool (c, 1, need{1:2})", need{3});
%! endfor
%!error <MaxTasksPerNode> parpool (c, 2, "MaxTasksPerNode", 1, "ExcludeNodes", "n2")

%!test
%! said = evalc ("validate (c)");
%! assert (numel (strfind (said, "2 workers expected, 2 answered")), 3);
%! assert (isempty (findJob (c, "Name", "validate")) && isempty (gcp ("nocreate")));
%!error <failed: Job, Pool> evalc ("c.validate ('NumWorkers', 3)")
