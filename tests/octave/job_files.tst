## The code, files and settings that a job takes along. Every back end passes this suite.

%!shared c
%! c = test_cluster ();

## The job starts only after `folder` has gone, as on a node that never had it.
%!function outputs = results_without (folder, job)
%!  gate = tempname ();
%!  blocker = createJob (job.Parent);
%!  createTask (blocker, @hold_until, 1, {{gate}, {gate}});
%!  submit (blocker);
%!  wait_until (@() numel (glob ([gate "/run*"])) == 2);
%!  submit (job);
%!  rename (folder, [folder " gone"]);
%!  unwind_protect
%!    write_text ([gate "/go"], "");
%!    outputs = results_of (job);
%!  unwind_protect_cleanup
%!    rename ([folder " gone"], folder);
%!  end_unwind_protect
%!endfunction

%!function y = defined_here (x)
%!  y = helper_in_file (x) + 1;
%!endfunction

%!test
%! [folder, cleanup] = scratch_folder (
%!   "outer.m", "function y = outer (x)\n y = hidden (x) + kit.ten () + size_of (Box (x)) + feval ('by_name');\nend",
%!   "private/hidden.m", "function y = hidden (x)\n y = 1000 * x;\nend",
%!   "+kit/ten.m", "function y = ten ()\n y = 10;\nend",
%!   "@Box/Box.m", "function b = Box (x)\n b = class (struct ('x', x), 'Box');\nend",
%!   "@Box/size_of.m", "function y = size_of (b)\n y = b.x;\nend",
%!   "Bag.m", "classdef Bag\n properties\n n = 7;\n end\nend",
%!   "by_name.m", "\xef\xbb\xbf\x66unction y = by_name ()\r\n y = 100;\r\nend\r\n",
%!   "helper_in_file.m", "function y = helper_in_file (x)\n y = -x;\nend",
%!   "maker.m", "function f = maker ()\n f = {@sub, @(x) sub (x) + 1};\nend\nfunction y = sub (x)\n y = 2 * x;\nend",
%!   fliplr ("m.desunu"), "1;");
%! job = createJob (c);
%! createTask (job, {@outer, "outer", @(x) outer (x) + 1, @defined_here, maker(){:}}, 1, {2});
%! createTask (job, @cellfun, 1, {@outer, {1}});
%! createTask (job, @(b, bag) size_of (b) + bag.n, 1, {Box(5), Bag()});
%! createTask (job, @() exist (fliplr ("desunu")), 1);
%! assert (results_without (folder, job), {2112; 2112; 2113; -1; 4; 5; 1111; 12; 0});

%!test
%! [folder, cleanup] = scratch_folder ("data/table.txt", "1 2 3", "data/deep/inner.m", "function y = inner ()\n y = 5;\nend",
%!                                     "note.txt", "a note");
%! job = createJob (c, "AttachedFiles", {fullfile(folder, "data"), "note.txt"});
%! createTask (job, @() load ("table.txt"), 1);
%! createTask (job, "inner", 1);
%! createTask (job, @() fileread (fullfile (getAttachedFilesFolder ("note.txt"), "note.txt")), 1);
%! createTask (job, @() isfile (fullfile (getAttachedFilesFolder ("data"), "deep", "inner.m")), 1);
%! assert (results_without (folder, job), {[1 2 3]; 5; "a note"; true});

%!test
%! [folder, cleanup] = scratch_folder ("lone.m", "function y = lone ()\n y = 1;\nend");
%! job = createJob (c, "AutoAttachFiles", false);
%! createTask (job, "lone", 1);
%! fail ("results_without (folder, job)", "lone");

## An edit after submission changes nothing, even in the folder where the task starts.
%!test
%! [folder, cleanup] = scratch_folder ("answer.m", "function y = answer ()\n y = {1, mfilename('fullpath'), kit.two()};\nend",
%!                                     "+kit/two.m", "function y = two ()\n y = 2;\nend");
%! [before, gate] = deal (cd (folder), tempname ());
%! unwind_protect
%!   job = batch (c, @() {hold_until(gate), answer(), pwd()}, 1, {});
%!   write_text ([folder "/answer.m"], "function y = answer ()\n y = 2;\nend");
%!   write_text ([folder "/+kit/two.m"], "function y = two ()\n y = 3;\nend");
%!   write_text ([gate "/go"], "");
%!   assert (results_of (job){1}(2:3), {{1, fullfile(folder, "answer"), 2}, folder});
%! unwind_protect_cleanup
%!   cd (before);
%! end_unwind_protect

%!test
%! [folder, cleanup] = scratch_folder ("lib/on_nodes.m", "function y = on_nodes ()\n y = 6;\nend");
%! job = batch (c, "on_nodes", 1, {}, "AdditionalPaths", {[folder "/lib"], [folder "/absent"]});
%! assert (results_of (job), {6});
%! assert (regexp (diary (job), "no folder .*absent"));
%! assert (results_of (batch (c, @pwd, 1, {}, "CurrentFolder", [folder "/lib"])), {[folder "/lib"]});
%!error id=parhive:missingFile batch (c, @rand, 1, {}, "AttachedFiles", "no such file")
%!test
%! [folder, cleanup] = scratch_folder ("at 12:30/f.m", "");
%! fail ("batch (c, @rand, 1, {}, 'AttachedFiles', 'at 12:30')", "cannot hold a folder with a colon");

%!test
%! setenv ("WANTED", "a 'b' $c");
%! assert (results_of (batch (c, @getenv, 1, {"WANTED"}, "EnvironmentVariables", "WANTED")), {"a 'b' $c"});
%!test
%! old = lsode_options ("step limit");
%! lsode_options ("step limit", 77);
%! job = batch (c, @lsode_options, 1, {"step limit"});
%! lsode_options ("step limit", old);
%! assert (results_of (job), {77});
%!test
%! old = umask (27);
%! set (0, "defaultlinelinewidth", 3);
%! job = batch (c, @() [umask(27), get(0, "defaultlinelinewidth")], 1);
%! umask (old);
%! set (0, "defaultlinelinewidth", "remove");
%! assert (results_of (job), {[27 3]});
