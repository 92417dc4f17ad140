%!function job = finished (make, range, varargin)
%!  job = make (test_cluster (), "NumWorkersRange", range);
%!  createTask (job, varargin{:});
%!  submit (job);
%!  wait (job);
%!endfunction

%!function job = spmd_job (cluster, varargin)
%!  job = createCommunicatingJob (cluster, "Type", "SPMD", varargin{:});
%!endfunction

%!function [total, id] = add_up (offset)
%!  printf ("I am %d\n", labindex);
%!  total = gplus (labindex + offset);
%!  id = getCurrentTask ().ID;
%!endfunction

%!function fail_on_second (how)
%!  if (labindex == 2)
%!    how ();
%!  endif
%!  labReceive ();
%!endfunction

%!function sizes = use_pool ()
%!  spmd, n = numlabs; endspmd
%!  sizes = [numel(gcp ("nocreate")), n{:}];
%!endfunction

%!test
%! job = finished (@spmd_job, [1 Inf], @add_up, 2, {10});
%! n = numel (job.Tasks);
%! assert ({job.Type, fetchOutputs(job)}, {"spmd", [repmat({10 * n + sum(1:n)}, n, 1), num2cell(1:n)']});
%! job = finished (@createParallelJob, 2, @add_up, 2, {10});
%! assert ({fetchOutputs(job), job.Tasks(2).Diary}, {{23, 1; 23, 2}, "I am 2\n"});
%! again = recreate (job);
%! again.NumWorkersRange = 1;
%! submit (again);
%! wait (again);
%! assert (fetchOutputs (again), {11, 1});

%!test
%! job = finished (@spmd_job, 2, @fail_on_second, 0, {@() error("my:id", "no")});
%! assert ({job.Tasks.ErrorIdentifier}, {"parhive:task:cancelled", "my:id"});
%! error_of (@() fetchOutputs (job), "my:id", "task 2");
%! job = finished (@spmd_job, 2, @fail_on_second, 0, {@() kill(getpid(), 9)});
%! error_of (@() fetchOutputs (job), "parhive:task:workerLost", "task 2.*SIGKILL.*cannot run again alone");
%! job = finished (@spmd_job, 2, @fail_on_second, 0, {@() 1});
%! error_of (@() fetchOutputs (job), "parhive:spmd:deadlock", "worker 1 waits.*worker 2 waits");

%!test
%! job = finished (@createCommunicatingJob, 2, @use_pool, 1);
%! assert ({job.Type, fetchOutputs(job)}, {"pool", {[1 1]}});
%! assert (fetchOutputs (finished (@createMatlabPoolJob, 1, @use_pool, 1)), {[0 1]});

## While one of the two workers is taken, none of the job's tasks starts.
%!test
%! [folder, cleanup] = scratch_folder ();
%! cluster = test_cluster ();
%! holder = batch (cluster, @hold_until, 0, {folder});
%! wait (holder, "running");
%! job = createParallelJob (cluster, "MinimumNumberOfWorkers", 2, "MaximumNumberOfWorkers", 2);
%! createTask (job, @numlabs, 1);
%! submit (job);
%! wait_until (@() ~isempty (job.Reason));
%! assert ({job.State, job.Tasks.State}, {"queued", "pending", "pending"});
%! write_text (fullfile (folder, "go"), "");
%! wait (job);
%! assert (fetchOutputs (job), {2; 2});

%!test
%! job = spmd_job (test_cluster ());
%! error_of (@() createTask (job, @abs, 1, {{1}, {2}}), "parhive:job:oneTask", "one task");
%! createTask (job, @abs, 1, {1}, "MaximumRetries", 1);
%! error_of (@() submit (job), "parhive:usage", "MaximumRetries");
%!error id=parhive:unknownType createCommunicatingJob (test_cluster (), "Type", "ring")
