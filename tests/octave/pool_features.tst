## A pool's job, workers, parts, stores, shared queues and startup files.

%!function total = drain (queue)
%!  total = [];
%!  do
%!    [value, has_value] = poll (queue, Inf);
%!    total = [total, value];
%!  until (! has_value)
%!endfunction
%!function queue = fill_and_close (queue, values)
%!  if (isempty (queue)), queue = parallel.pool.PollableDataQueue ("Destination", "any"); endif
%!  arrayfun (@(value) send (queue, value), values);
%!  close (queue);
%!endfunction
%!function pids = pids_of (pool)
%!  pids = sort ([pool.Workers.ProcessId]);
%!endfunction

## Workers have a job.
%!test
%! pool = reopen_pool ();
%! about = on_each_worker (@() {getCurrentJob().ID, getCurrentJob().Type, getCurrentJob().State, numel(getCurrentJob ().Tasks), ...
%!                              getCurrentTask().Parent == getCurrentJob()});
%! assert (about, repmat ({{about{1}{1}, "pool", "running", 3, true}}, 1, 3));
%! assert (isempty (getCurrentJob ()));
%! cluster = pool.Cluster;
%! if (any (strcmp (cluster.Type, {"Local", "MJS"})))
%!   job = findJob (cluster, "Type", "pool");
%!   assert (job.ID == about{1}{1} && job == cluster.Jobs(end) && job == fetchOutputs (parfeval (@getCurrentJob, 1)));
%!   assert (job.ValueStore == pool.ValueStore);
%! endif
%! if (strcmp (cluster.Type, "Local"))
%!   assert (any (strfind (evalc ("cluster"), "Interactive pool")) && any (strfind (evalc ("job"), "running")));
%!   later = batch (cluster, @pi, 1);
%!   assert (wait (cluster.Jobs) && cluster.Jobs(end) == later);
%!   future = parfeval (@pause, 0, 1e4);
%!   assert (any (strfind (evalc ("delete (cluster.Jobs)"), "it stays")) && ! wait (job, "finished", 0.01));
%!   assert (cluster.Jobs == job && ! strcmp (future.State, "finished"));
%!   cancel (future);
%!   delete (cluster.Jobs);
%!   assert (isempty (gcp ("nocreate")) && isempty (cluster.Jobs) && ! isvalid (job));
%! endif

## Workers and parts
%!test
%! pool = reopen_pool ();
%! workers = pool.Workers;
%! own = fetchOutputs (parfevalOnAll (@getCurrentWorker, 1));
%! assert (all (workers == own') && isequal (get (workers), get (own)));
%! [one, rest] = partition (pool, "Workers", workers(2));
%! assert ({one.NumWorkers, rest.NumWorkers, one == pool, isa(one, "parallel.Pool")}, {1, 2, false, true});
%! gate = parallel.pool.PollableDataQueue ("Destination", "any");
%! held = [parfeval(one, @drain, 1, gate), parfeval(one, @getpid, 1)];
%! parfor (k = 1:20, rest), pids(k) = getpid (); endparfor
%! spmd (rest), in_block = getpid (); endspmd
%! others = arrayfun (@(~) fetchOutputs (parfeval (rest, @getpid, 1)), 1:5);
%! assert (all (ismember ([pids, others], pids_of (rest))));
%! assert ({sort([in_block{:}]), sort(fetchOutputs (parfevalOnAll (rest, @getpid, 1)))'}, {pids_of(rest), pids_of(rest)});
%! assert (held(2).State, "queued");
%! close (gate);
%! assert (fetchOutputs (held(2)), workers(2).ProcessId);
%! [each, none] = partition (rest, "MaxNumWorkersPerHost", 9);
%! assert (each.NumWorkers == 2 && isempty (none) && isempty (partition (pool, "MaxNumWorkersPerGPU", 1)));
%! assert (sort ({partition(pool, "MaxNumWorkersPerHost", 1).Workers.Host}), unique ({workers.Host}));
%! fail ("partition (rest, 'Workers', workers(2))", "not in this pool");
%! delete (one);
%! assert (! pool.Connected);

## Queues that any worker polls, and closing
%!test
%! pool = reopen_pool ();
%! queue = parallel.pool.PollableDataQueue ("Destination", "any");
%! send (queue, 1);
%! assert (fetchOutputs (parfeval (@() queue.QueueLength, 1)), 1);
%! readers = [parfeval(@drain, 1, queue), parfeval(@drain, 1, queue)];
%! fetchOutputs (parfeval (@fill_and_close, 1, queue, 2:50));
%! assert (sort ([fetchOutputs(readers, "UniformOutput", false){:}]), 1:50);
%! assert (queue.IsClosed && all ([on_each_worker(@() queue.IsClosed){:}]));
%! error_of (@() send (queue, 1), "parhive:queue:closed", ".");
%! error_of (@() fetchOutputs (parfeval (@send, 0, queue, 1)), "parhive:queue:closed", ".");
%! made_there = fetchOutputs (parfeval (@fill_and_close, 1, [], 1:3));
%! assert ({poll(made_there), fetchOutputs(parfeval (@drain, 1, made_there))}, {1, [2 3]});
%! own = parallel.pool.PollableDataQueue ();
%! filling = parfeval (@fill_and_close, 1, own, 1:3);
%! assert (drain (own), 1:3);
%!error id=parhive:unknownDestination parallel.pool.PollableDataQueue ("Destination", "all");
%!error id=parhive:invalidValue close (parallel.pool.DataQueue ());

## Stores
%!test
%! pool = reopen_pool ();
%! [store, large] = deal (pool.ValueStore, rand (100));
%! [record, read] = recorder ();
%! store.KeyUpdatedFcn = @(from, key) record (key, from(key));
%! store("input") = large;
%! parfor k = 1:3
%!   own = getCurrentValueStore ();
%!   own(sprintf ("row %d", k)) = own("input")(k, :);
%!   put (store, "last", {k});
%! endparfor
%! assert (keys (store), {"input"; "last"; "row 1"; "row 2"; "row 3"});
%! assert (get (store, {"row 3", "input"}), {large(3, :), large});
%! assert (unique (read ()(:, 1)), keys (store));
%! [folder, cleanup] = scratch_folder ("in.txt", "text");
%! copyFileToStore (pool.FileStore, [folder "/in.txt"], "file");
%! spmd (1)
%!   file = tempname ();
%!   copyFileFromStore (getCurrentFileStore (), "file", file);
%!   text = fileread (file);
%!   delete (file);
%! endspmd
%! assert ({text{1}, isKey(store, "file"), isempty(getCurrentValueStore ())}, {"text", false, true});
%! cluster = pool.Cluster;
%! delete (pool);
%! if (strcmp (cluster.Type, "Local"))
%!   assert (! isvalid (store) && isempty (glob ([cluster.JobStorageLocation "/Pool*"])));
%! endif

## Startup files
%!test
%! note = @(name, parameter, text) sprintf ("function %s %s\n global notes\n notes{end + 1} = %s;\nend", name, parameter, text);
%! [folder, cleanup] = scratch_folder ("jobStartup.m", note ("jobStartup", "(job)", "job.Type"), ...
%!                                     "taskStartup.m", note ("taskStartup", "(task)", "task.ID"), ...
%!                                     "poolStartup.m", note ("poolStartup", "", "'pool'"), ...
%!                                     "read_notes.m", "function y = read_notes (), global notes, y = notes; end");
%! pool = reopen_pool ();
%! expected = {{"pool", 1, "pool"}, {"pool", 2, "pool"}, {"pool", 3, "pool"}};
%! assert (on_each_worker (@read_notes), expected);
%! warning ("off", "parhive:future:retry", "local");
%! wait (parfevalOnAll (@() kill (getpid (), SIG ().KILL), 0));
%! assert (on_each_worker (@read_notes), expected);
%! write_text ([folder "/poolStartup.m"], "function poolStartup (), error ('test:start', 'no'); end");
%! error_of (@reopen_pool, "test:start", "poolStartup.m:1");
%! assert (isempty (gcp ("nocreate")));
%!test
%! [folder, cleanup] = scratch_folder ();
%! mkdir ([folder "/hooks"]);
%! write_text ([folder "/hooks/taskFinish.m"], ["function taskFinish (task), mkdir (sprintf ('" folder "/done%d', task.ID)); end"]);
%! delete (parpool ("local", 2, "AttachedFiles", [folder "/hooks/taskFinish.m"]));
%! assert (numel (glob ([folder "/done*"])), 2);

## Each part of a pool has its own queue of futures.
%!test
%! pool = reopen_pool ();
%! [first, rest] = partition (pool, "Workers", pool.Workers(1));
%! future = parfeval (first, @pause, 0, 1e4);
%! cancelAll (rest.FevalQueue);
%! assert ([first.Busy, rest.Busy, pool.Busy, strcmp(future.State, "finished")], [true false true false]);
%! cancelAll (first.FevalQueue);
%! assert (future.State, "finished");

## A cancelled future takes no more values.
%!function announce_and_poll (begun, queue)
%!  send (begun, 1);
%!  poll (queue, 1e4);
%!endfunction
%!test
%! [queue, begun] = deal (parallel.pool.PollableDataQueue ("Destination", "any"), parallel.pool.PollableDataQueue ());
%! for k = 1:5
%!   future = parfeval (@announce_and_poll, 0, begun, queue);
%!   poll (begun, 600);
%!   cancel (future);
%!   send (queue, k);
%!   wait (parfevalOnAll (@() [], 0));
%!   assert (poll (queue), k);
%! endfor

## Nor does a new worker that repeats the pool's set-up.
%!function note_poll (queue)
%!  global has_polled
%!  [~, has_polled] = poll (queue);
%!endfunction
%!function y = polled ()
%!  global has_polled
%!  y = has_polled;
%!endfunction
%!test
%! reopen_pool ();
%! queue = parallel.pool.PollableDataQueue ("Destination", "any");
%! fetchOutputs (parfevalOnAll (@note_poll, 0, queue));
%! send (queue, 1);
%! warning ("off", "parhive:future:retry", "local");
%! wait (parfevalOnAll (@() kill (getpid (), SIG ().KILL), 0));
%! assert ({on_each_worker(@polled), poll(queue)}, {{false, false, false}, 1});
