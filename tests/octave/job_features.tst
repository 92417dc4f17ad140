## A job's stores, Timeout, callbacks, startup files and constants, on every back end.

%!shared c
%! c = test_cluster ();

%!function reply = converse (large)
%!  store = getCurrentValueStore ();
%!  store("question") = large;
%!  while (! isKey (store, "reply")), pause (0.02); endwhile
%!  reply = store("reply");
%!  file = tempname ();
%!  save ("-binary", file, "large");
%!  copyFileToStore (getCurrentFileStore (), {file}, {"../saved é"});
%!  delete (file);
%!endfunction
%!function y = in_own_pool (table, built)
%!  [queue, local] = deal (parallel.pool.PollableDataQueue (), parallel.pool.Constant (10));
%!  parfor k = 1:2
%!    send (queue, table.Value(k) + built.Value + local.Value);
%!    put (getCurrentValueStore (), num2str (k), {k});
%!  endparfor
%!  y = {sort([poll(queue), poll(queue)]), keys(gcp ().ValueStore)};
%!endfunction

## The stores can be read and written while the job runs.
%!test
%! large = rand (100);
%! job = batch (c, @converse, 1, {large});
%! store = job.ValueStore;
%! [record, read] = recorder ();
%! store.KeyUpdatedFcn = @(from, key) record ("updated", key);
%! job.ValueStore.KeyRemovedFcn = @(from, key) record ("removed", key);
%! wait_until (@() ! isempty (read ()));
%! assert (store("question"), large);
%! put (store, {"reply", "other"}, {{1, "a"}, []});
%! assert (results_of (job), {{1, "a"}});
%! assert (isKey (store, {"other", "none"}), [true false]);
%! store("question") = struct ("a", 1);
%! store("question").b = 2;
%! remove (store, {"other", "none"});
%! wait (job);
%! assert (read ()(end - 1:end, :), {"updated", "question"; "removed", "other"});
%! again = findJob (test_cluster (), "ID", job.ID);
%! assert ({keys(again.ValueStore), again.ValueStore("question")}, {{"question"; "reply"}, struct("a", 1, "b", 2)});
%! [folder, cleanup] = scratch_folder ();
%! copyFileFromStore (again.FileStore, keys (again.FileStore), {[folder "/out"]});
%! assert (load ([folder "/out"]).large, large);
%! error_of (@() store("none"), "parhive:unknownKey", ".");
%! fail ("put (store, {'a', 'b'}, {1})", "2 keys and 1 values");
%! fail ("store(repmat ('k', 1, 5000)) = 1", "shorter");
%! fail ("copyFileToStore (job.FileStore, [folder '/none'], 'k')", "cannot be read");
%! fail ("job.FileStore('k') = 1", "holds files");
%! delete (job);
%! error_of (@() keys (store), "parhive:job:notFound", ".");

## A Timeout ends the whole job, and finished tasks keep their results.
%!test
%! job = createJob (c, "Timeout", 1e6);
%! job.Timeout = 1;
%! createTask (job, @pause, 0, repmat ({{1e4}}, 1, 4));
%! submit (job);
%! wait (job);
%! assert ({job.Timeout, unique({job.Tasks.ErrorIdentifier})}, {1, {"parhive:job:timeout"}});
%! job = createCommunicatingJob (c, "Type", "spmd", "Timeout", 0.5, "NumWorkersRange", 2);
%! createTask (job, @pause, 0, {1e4});
%! submit (job);
%! wait (job);
%! assert (job.Tasks(1).ErrorIdentifier, "parhive:job:timeout");
%!error id=parhive:invalidValue createJob (c, "Timeout", 0);

## Callbacks run once each, in order, and before the wait returns.
%!test
%! [record, read] = recorder ();
%! note = @(source, event, varargin) record (class (source), source.ID, event.EventName, varargin);
%! job = createJob (c, "QueuedFcn", note, "RunningFcn", note, "Timeout", 1e6);
%! job.FinishedFcn = {note, "extra"};
%! tasks = createTask (job, @sqrt, 1, {{4}, {9}}, "FinishedFcn", note);
%! tasks(2).FinishedFcn = [];
%! assert (job.QueuedFcn, note);
%! submit (job);
%! wait (job);
%! wait (job);
%! assert (read (), {class(job), job.ID, "Queued", {}; class(job), job.ID, "Running", {};
%!                   class(tasks), 1, "Finished", {}; class(job), job.ID, "Finished", {"extra"}}, 0);
%! job.FinishedFcn = @(~, ~) error ("late");
%! warning ("error", "parhive:job:callbackFailed", "local");
%! error_of (@() wait (job), "parhive:job:callbackFailed", "FinishedFcn.*late");
%!error id=parhive:invalidValue createJob (c, "FinishedFcn", 1);

## Startup files
%!test
%! say = @(name, value) sprintf ("function %s (given), printf ('%s %%d;', %s); end", name, name, value);
%! [folder, cleanup] = scratch_folder ("jobStartup.m", say ("jobStartup", "numel (given.Tasks)"), ...
%!                                     "taskStartup.m", say ("taskStartup", "given.ID"), "taskFinish.m", say ("taskFinish", "given.ID"));
%! job = createJob (c);
%! createTask (job, {@() printf("work;"), @() error("test:work", "no")}, 0);
%! submit (job);
%! wait (job);
%! assert (regexprep ({job.Tasks.Diary}, '^jobStartup 2;', ""), {"taskStartup 1;work;taskFinish 1;", "taskStartup 2;taskFinish 2;"});
%! assert (any (strncmp ({job.Tasks.Diary}, "jobStartup", 10)) && strcmp (job.Tasks(2).ErrorIdentifier, "test:work"));

## Constants go with a job, and its pool has queues, constants and the job's store.
%!test
%! [~, cleanup] = scratch_folder ("build_it.m", "function y = build_it (), y = 100; end");
%! constants = {parallel.pool.Constant(1:4e5), parallel.pool.Constant(@build_it)};
%! job = batch (c, @in_own_pool, 1, constants, "Pool", 1);
%! clear constants
%! assert (results_of (job), {{[111 112], {"1"; "2"}}});
%! assert (get (job.ValueStore, {"1", "2"}), {1, 2});
%! delete (c.Jobs);

## A fault in taskFinish costs no result.
%!test
%! [~, cleanup] = scratch_folder ("taskFinish.m", "function taskFinish (), error ('untidy'); end");
%! job = batch (c, @() 42, 1);
%! assert (results_of (job), {42});
%! assert (any (strfind (job.Tasks(1).Diary, "taskFinish has failed: untidy")));
%! delete (job);

## Too many tasks are refused before one is stored.
%!test
%! job = createJob (c);
%! createTask (job, @rand, 1);
%! error_of (@() createTask (job, @rand, ones (1, 4e6)), "parhive:job:tooManyTasks", "none of these");
%! assert (numel (job.Tasks), 1);
%! delete (job);
