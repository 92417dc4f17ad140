## A job manager's queue and workers.

%!shared c
%! c = test_cluster ();

%!test
%! assert ({c.Name, c.State, c.NumWorkers, c.NumBusyWorkers}, {"Lab", "running", 2, 0});
%! assert (sort ({c.IdleWorkers.Node}), {"n1", "n2"});
%! assert (findResource ("jobmanager") == c && findResource ("scheduler", "type", "jobmanager", "name", "lab") == c);
%!error id=parhive:manager:notFound findResource ("jobmanager", "name", "Elsewhere")

%!test
%! pause (c);
%! jobs = [];
%! for priority = [0 0 5 -1]
%!   jobs = [jobs, batch(c, @rand, 1, {}, "Priority", priority)];
%! endfor
%! assert (c.State, "paused");
%! assert (regexp (evalc ("jobs(1)"), "paused"));
%! order = @() [nthargout(2, @findJob, c).ID];
%! assert (order (), [jobs([3 1 2 4]).ID]);
%! demote (c, jobs(1));
%! assert (order (), [jobs([3 2 1 4]).ID]);
%! jobs(4).Priority = 9;
%! c.promote (jobs(1));
%! assert (order (), [jobs([4 3 1 2]).ID]);
%! resume (c);
%! wait (jobs);
%! assert (issorted ([jobs([4 3 1 2]).StartDateTime]));

%!error <job manager> pause (parcluster ("local"))
%!error <job manager> promote (createJob (parcluster ("local")))
