## Jobs and tasks: the conformance suite that every back end passes.

%!shared c
%! c = test_cluster ();

## A job's life.
%!test
%! job = createJob (c, "Name", "first", "tag", "t");
%! assert ({job.ID, job.Name, job.Tag, job.State, job.Type}, {1, "first", "t", "pending", "independent"});
%! assert (isa (job, "parallel.Job") && job.Parent == c && isempty (job.Tasks) && isempty (job.SubmitDateTime));
%! task = createTask (job, @max, 2, {[1 5 2]});
%! createTask (job, "upper", 1, {"text"});
%! createTask (job, @() 0, 0);
%! assert ({task.ID, task.State, task.InputArguments, task.OutputArguments}, {1, "pending", {[1 5 2]}, {}});
%! assert (isa (task, "parallel.Task") && task.Parent == job && isempty (task.Worker));
%! assert (results_of (job), {5, 2; "TEXT", []; [], []});
%! assert ({job.State, task.State, task.OutputArguments, task.Error}, {"finished", "finished", {5, 2}, []});
%! assert (issorted ([job.CreateDateTime, job.SubmitDateTime, task.StartDateTime, task.FinishDateTime]));
%! assert (abs (job.FinishDateTime - now ()) < 1 / 24 && ischar (task.StartTime));
%! assert (task.Worker.Host, gethostname ());
%! delete (job);
%! assert (! isvalid (job) && strcmp (job.State, "deleted") && isempty (c.Jobs));
%! assert (createJob (c).ID, 2);

%!test
%! packing = test_cluster ();
%! if (isprop (packing, "Allocations"))
%!   packing.Allocations = 2;
%! endif
%! job = createJob (packing);
%! tasks = createTask (job, @(x) x ^ 2, 1, num2cell (num2cell (1:2500)));
%! assert ([tasks([1 end]).ID], [1 2500]);
%! assert (cell2mat (results_of (job)), (1:2500)' .^ 2);
%!test
%! job = createJob (c);
%! createTask (job, {@min, @max}, [1 2], {{[3 1]}, {[4 9]}});
%! createTask (job, @numel, 1, {{{1, 2, 3}}});
%! assert (results_of (job), {1, []; 9, 2; 3, []});
%!test
%! [job, large] = deal (createJob (c, "JobData", struct ("gain", 3)), rand (700));
%! createTask (job, @(x) x * getCurrentJob ().JobData.gain, 1, {large});
%! assert (results_of (job), {large * 3});
%! assert (job.Tasks.InputArguments, {large});

%!error <no task to run> submit (createJob (c))
%!error id=parhive:job:notSubmitted wait (createJob (c))
%!error id=parhive:job:notFinished fetchOutputs (createJob (c))
%!error id=parhive:job:notPending createTask (batch (c, @rand, 1, {}), @rand, 1, {})
%!error id=parhive:job:notPending submit (batch (c, @rand, 1, {}))
%!error id=parhive:unknownProperty createJob (c, "Colour", 1)
%!error id=parhive:invalidValue createTask (createJob (c), @rand, 1, 5)
%!error id=parhive:invalidValue createTask (createJob (c), @rand, -1, {})
%!error id=parhive:invalidValue createTask (createJob (c), 7, 1, {})
%!error id=parhive:usage createTask (createJob (c), {@min, @max}, 1, {{1}, {2}, {3}})
%!error id=parhive:readOnly job = createJob (c); job.State = "finished";

## What a task knows of itself.
%!test
%! job = createJob (c);
%! about = @() {getCurrentJob().ID, getCurrentTask().ID, getCurrentCluster().Type, getCurrentWorker().Name, ...
%!              getenv("PARHIVE_JOB_ID"), getenv("PARHIVE_TASK_ID"), getenv("PARHIVE_NODE")};
%! tasks = createTask (job, about, 1, {{}, {}});
%! outputs = results_of (job);
%! worker = tasks(2).Worker;
%! assert (outputs{2}, {job.ID, 2, c.Type, worker.Name, num2str(job.ID), "2", worker.Node});
%! assert (isempty (getCurrentJob ()) && isempty (getCurrentCluster ()));
%!test
%! outputs = results_of (batch (c, @getCurrentJob, 1, {}));
%! assert (outputs{1} == c.Jobs(end));
%!test
%! job = createJob (c);
%! createTask (job, @rand, 1, repmat ({{}}, 1, 20));
%! assert (numel (unique (cell2mat ([results_of(job); results_of(recreate (job))]))), 40);

## Errors.
%!test
%! job = createJob (c);
%! tasks = [createTask(job, @abs, 1, {-1}), createTask(job, @failing_task, 1, {3})];
%! run_to_end (job);
%! assert (get (tasks, {"ErrorIdentifier", "ErrorMessage"}), {"", ""; "test:deep", "failed at 3 with 100%"});
%! assert ({job.State, tasks(2).NumFailures}, {"finished", 0});
%! assert (tasks(2).Error.stack(1).file, which ("failing_task"));
%! assert (tasks(2).Error.stack(1).line, 2);
%! fail ("fetchOutputs (job)", 'task 2 of job \d+ failed \(at failing_task.m:2\): failed at 3 with 100%');
%! fail ("rethrow (tasks(2).Error)", "failed at 3");
%! fail ("outputs = getAllOutputArguments (job)", "warning", "1 task failed");
%! assert (outputs, {1; []});
%! again = recreate (job, "TaskState", "failed");
%! assert ({again.State, again.Tasks.InputArguments}, {"pending", {3}});
%!error <no_such_function> results_of (batch (c, "no_such_function", 1, {}))
%!error id=parhive:task:missingOutput results_of (batch (c, @() {}{:}, 1, {}))
%!error id=parhive:task:timeout results_of (batch (c, @pause, 0, {600}, "Timeout", 0.2))

## Only a lost worker is retried.
%!test
%! job = batch (c, @die_once, 0, {tempname()});
%! results_of (job);
%! assert (job.Tasks.NumFailures, 1);
%! assert (regexp (getDebugLog (c, job), "SIGKILL"));
%!test
%! job = batch (c, @exit, 0, {3}, "MaximumRetries", 2);
%! run_to_end (job);
%! assert ({job.Tasks.ErrorIdentifier, job.Tasks.NumFailures}, {"parhive:task:workerLost", 3});

## Cancelling keeps what is done.
%!test
%! [folder, cleanup] = scratch_folder ();
%! job = createJob (c);
%! createTask (job, @abs, 1, {-7});
%! held = createTask (job, @hold_until, 1, repmat ({{folder}}, 1, 4));
%! submit (job);
%! wait_until (@() numel (dir (fullfile (folder, "run*"))) == 2);
%! assert (! wait (job, "finished", 0.05) && wait (job, "running", 0));
%! [pending, running, finished] = findTask (job);
%! assert ({[pending.ID], [running.ID], finished.ID}, {[4 5], [2 3], 1});
%! cancel (held(1), "not this one");
%! wait (held(3), "running");
%! assert (regexp (held(1).ErrorMessage, "not this one"));
%! cancel (job);
%! assert ({job.State, job.Tasks(1).OutputArguments}, {"finished", {7}});
%! assert (unique ({held.ErrorIdentifier}), {"parhive:task:cancelled"});

## Arrays of objects.
%!test
%! delete (c.Jobs);
%! for k = 1:3
%!   jobs(k) = batch (c, @plus, 1, {k, 1}, "Tag", merge (k == 2, "even", "odd"));
%! endfor
%! wait (jobs);
%! assert (fetchOutputs (jobs), {2; 3; 4});
%! assert (func2str (c.Jobs(3).Tasks.Function), "plus");
%! assert (c.Jobs(end) == jobs(3) && isequal (c.findJob, jobs') && jobs(1) != jobs(2));
%! assert (jobs == jobs(2), [false true false]);
%! assert (isequal (findJob (c, "Tag", "odd"), jobs([1 3])'));
%! assert (findJob (c, "ID", jobs(2).ID) == jobs(2));
%! assert (findJob (c, @(job) job.ID > jobs(2).ID) == jobs(3));
%! assert (findTask (jobs(1), "State", "finished") == jobs(1).Tasks);
%! assert (arrayfun (@(job) job.ID, jobs), [jobs.ID]);
%! assert (jobs(2).fetchOutputs{:}, 3);
%! [pending, queued, running, finished] = c.findJob;
%! assert (cellfun (@numel, {pending, queued, running, finished}), [0 0 0 3]);
%! set (jobs, "Name", "same");
%! jobs(2).Tag = "changed";
%! jobs(1).UserData.count = 4;
%! assert (get (c.Jobs, {"Name", "Tag"}), {"same", "odd"; "same", "changed"; "same", "odd"});
%! assert (c.Jobs(1).UserData, struct ("count", 4));
%! assert (get (jobs(1)).State, "finished");
%! assert (regexp (evalc ("c"), '3 jobs, 3 finished.*ID +Name +.*same +.*finished'));
%! assert (regexp (evalc ("jobs(1)"), "State: 'finished'.*Runs.*@plus"));
%! assert (regexp (evalc ("jobs(1).Tasks"), "Function: @plus"));
%! delete (jobs(2));
%! assert (isvalid (jobs), [true false true]);
%! assert (regexp (evalc ("jobs"), "3 jobs, 1 of them deleted"));
%!test
%! job = createJob (c);
%! tasks = createTask (job, @abs, 1, {{1}, {2}, {3}});
%! delete (tasks(2));
%! tasks(3).NumOutputArguments = 0;
%! assert ([job.Tasks(1).ID, job.Tasks(2).ID, job.Tasks(end).ID], [1 3 3]);
%! assert (results_of (job), {1; []});
%!test
%! jobs = [createJob(c, "Tag", "userdata", "Name", "JobData"), createJob(c)];
%! assert (get (jobs(1), {"Tag", "Name"}), {"userdata", "JobData"});
%! set (jobs, {"Name", "UserData"}, {"a", int8(1); "b", {2}});
%! set (jobs, struct ("Tag", "both"));
%! assert (get (jobs, {"Name", "UserData", "Tag"}), {"a", int8(1), "both"; "b", {2}, "both"});
%! fail ("set (jobs, {'Name', 'Tag'}, {'a'})", "a column for each name");
%!test
%! [folder, cleanup] = scratch_folder ();
%! job = createJob (c);
%! save ([folder "/job"], "job");
%! saved = load ([folder "/job"]).job;
%! fail ("wait (saved)", "save keeps only .* findJob");
%! assert (findJob (c, "ID", saved.ID) == job);
%!test
%! job = createJob (c);
%! createTask (job, @pi, ones (1, 20));
%! assert (arrayfun (@(k) job.Tasks(k).ID, 1:20), 1:20);
%! fail ("job.Tasks(21)", "out of bound");

## batch.
%!test
%! [x, other] = deal (4, createJob (c));
%! job = batch (c, "y = 2 * x, total = y + 1; fputs (stderr, 'aside');");
%! run_to_end (job);
%! assert (regexp (evalc ("diary (job)"), "y = 8"));
%! assert (regexp (job.Tasks.Diary, "aside"));
%! assert (load (job, "t*"), struct ("total", 9));
%! assert (! isfield (load (job), "other") && strcmp (load (job).c.Profile, c.Profile));
%! load (job, "y");
%! assert (y == 8 && ! exist ("total", "var"));
%!test
%! [folder, cleanup] = scratch_folder ("grow.m", "\xef\xbb\xbfn = n + 1;\r\n");
%! for script = {"grow", "grow.m", fullfile(folder, "grow.m")}
%!   assert (results_of (batch (c, script{1}, "Workspace", struct ("n", 1))), {struct("n", 2)});
%! endfor
%!test
%! job = batch (@disp, 0, {1}, "Profile", c.Profile, "CaptureDiary", false);
%! run_to_end (job);
%! assert (job.Parent.Type, c.Type);
%! assert (isempty (diary (job)));
%!test
%! [folder, cleanup] = scratch_folder ("for_shell.m", "clear all\nn = 1;\nexit\nn = 2;\n");
%! job = batch (c, "for_shell");
%! assert ({results_of(job), job.Tasks.NumFailures}, {{struct("n", 1)}, 0});
%!error id=parhive:batch:exit results_of (batch (c, "exit (3)"))
%!error id=parhive:invalidValue load (batch (c, "x = 1;"), 3)
%!error id=parhive:batch:noScript batch (c, "no_such_script.m")
%!error id=parhive:batch:noScript batch (c, "no such script.m")
%!error id=parhive:job:noWorkspace load (batch (c, @rand, 1, {}))

## A batch job's own pool
%!function [ids, doubled] = on_own_pool ()
%!  parfor i = 1:4, ids(i) = getCurrentTask ().ID; endparfor
%!  doubled = fetchOutputs (parfeval (@() 2 * getCurrentJob ().JobData, 1));
%!endfunction
%!test
%! job = batch (c, @on_own_pool, 2, {}, "Pool", 1, "JobData", 4);
%! assert (results_of (job), {[2 2 2 2], 8});
%! assert ({job.Type, job.Tasks.State, job.Tasks(2).Error}, {"pool", "finished", "finished", []});
%! job = batch (c, "parfor i = 1:2, y(i) = getpid (); end, own = getpid ();", "matlabpool", 1);
%! run_to_end (job);
%! assert (load (job).y != load (job).own);
%!test
%! job = batch (c, "parfor i = 1:2, end");
%! run_to_end (job);
%! assert (regexp (diary (job), "runs on one core: this task has no pool"));

## No job sees what another has left.
%!test
%! [folder, cleanup] = scratch_folder ("lib/left_behind.m", "1;");
%! litter = sprintf (["global g; g = 1; v = 1; addpath ('%s/lib'); fopen ('%s/log', 'w'); cd ('%s'); " ...
%!                    "setenv ('LITTER', '1'); setappdata (0, 'a', 1); output_precision (3);"], folder, folder, folder);
%! look = @() {who("global"), evalin("base", "who"), exist("left_behind"), fopen("all"), pwd(), ...
%!             getenv("LITTER"), isappdata(0, "a"), output_precision()};
%! for k = 1:3
%!   results_of (batch (c, litter, "Workspace", struct ()));
%!   seen = results_of (batch (c, look, 1, {})){1};
%!   assert (all (cellfun (@isempty, seen([1 2 4 6]))));
%!   assert (seen([3 5 7 8]), {0, pwd(), false, 5});
%! endfor

## The classic names.
%!test
%! cluster = findResource ("scheduler", "configuration", c.Profile);
%! job = createJob (cluster, "PathDependencies", {"/usr"});
%! task = createTask (job, @disp, 0, {5}, "CaptureCommandWindowOutput", true);
%! submit (job);
%! assert (waitForState (job, "finished", 120));
%! assert ({task.CommandWindowOutput, job.AdditionalPaths}, {"5\n", {"/usr"}});
%! destroy (job);
%! assert (! isvalid (job));
%!test
%! before = numel (c.Jobs);
%! [low, high] = dfeval (@bounds, {[1 2], [5 3]}, "configuration", c.Profile);
%! assert ({low, high, numel(c.Jobs)}, {{1; 3}, {2; 5}, before});
%! assert (results_of (dfevalasync (@plus, 1, {1, 2}, {10, 20}, "configuration", c.Profile)), {11; 22});
%!error id=test:deep dfeval ({@pause, @failing_task}, {600, 3}, "configuration", c.Profile, "StopOnError", true)

## Objects are stored through saveobj, and loaded where they are used.
%!test
%! use = @(a, p, b) {apply(a, 1) + sensed(p) + b.labelled(0), Amplifier(4), Probe(5)};
%! job = batch (c, use, 1, {Amplifier(1), Probe(2), Branch(3)});
%! run_to_end (job);
%! [total, amplifier, probe] = fetchOutputs (job){1}{:};
%! assert ([total, apply(amplifier, 1), sensed(probe)], [6 4 5]);

## The tasks of a seeded client repeat, and each has its own numbers.
%!test
%! for k = 1:3
%!   if (k != 2), rng (1); endif
%!   jobs(k) = createJob (c);
%!   createTask (jobs(k), @() [rand(), randn(), randg(2)], 1, {{}, {}});
%!   submit (jobs(k));
%! endfor
%! drawn = arrayfun (@(job) cell2mat (results_of (job)), jobs, "UniformOutput", false);
%! assert (drawn{3}, drawn{1}, rounding_tolerance ());
%! assert (numel (unique ([drawn{1:2}])), 12);
