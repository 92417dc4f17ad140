## The code, files and settings that a job takes along. Every back end passes this suite.

%!shared c
%! c = test_cluster ();

## The job starts only after `folder` has gone, as on a node that never had it. `replace` may put
## another in its place.
%!function outputs = results_without (folder, job, replace = @() [])
%!  gate = tempname ();
%!  blocker = createJob (job.Parent);
%!  createTask (blocker, @hold_until, 1, {{gate}, {gate}});
%!  submit (blocker);
%!  wait_until (@() numel (glob ([gate "/run*"])) == 2);
%!  submit (job);
%!  rename (folder, [folder " gone"]);
%!  unwind_protect
%!    replace ();
%!    write_text ([gate "/go"], "");
%!    outputs = results_of (job);
%!  unwind_protect_cleanup
%!    system (["rm -rf '" folder "'"]);
%!    rename ([folder " gone"], folder);
%!  end_unwind_protect
%!endfunction

## A toolbox that finds its data by itself, and computes the names of its functions. Its file
## "own.key" is readable only by its owner, and so is not sent.
%!function [folder, cleanup] = toolbox ()
%!  [folder, cleanup] = scratch_folder (
%!    "kit/kit_folder.m", "function y = kit_folder ()\n y = fileparts (which ('kit_folder'));\nend",
%!    "kit/kit_call.m", "function y = kit_call (k)\n y = feval (sprintf ('step%d', k));\nend",
%!    "kit/kit_data.m", ["function y = kit_data ()\n d = kit_folder (); all = dir ([d '/tables/*.txt']);\n" ...
%!                       " y = {load([d '/VERSION']), {all.name}, load([d '/tables/' all(2).name]), " ...
%!                       "fileread([d '/../assets/a.txt']), exist([d '/own.' 'key']), exist([d '/absent'])};\nend"],
%!    "kit/private/step1.m", "function y = step1 ()\n y = 1;\nend",
%!    "kit/step2.m", "function y = step2 ()\n y = 2;\nend",
%!    "kit/VERSION", "7", "kit/tables/t1.txt", "1", "kit/tables/t2.txt", "2", "kit/own.key", "5",
%!    "kit/.git/HEAD", "", "assets/a.txt", "a");
%!  system (["cd '" folder "' && chmod -R a+rX . && chmod 600 kit/own.key"]);
%!  rmpath (folder);
%!  addpath ([folder "/kit"]);
%!  cleanup = onCleanup (@() leave (folder, cleanup));
%!endfunction

%!function leave (folder, ~)
%!  rmpath ([folder "/kit"]);
%!  addpath (folder);
%!endfunction

## The job's first tasks use files that are sent. Its last uses one that is not, with a fallback.
%!function job = toolbox_job (c)
%!  job = createJob (c);
%!  createTask (job, @() {kit_data(), kit_call(1), kit_call(2), numel(file_in_loadpath ("kit_folder.m", "all"))}, 1);
%!  createTask (job, @() {evalc("addpath (genpath (kit_folder ()))"), load("t2.txt")}{2}, 1);
%!  createTask (job, @() eval ("load ([kit_folder() '/own.' 'key'])", "0"), 1);
%!endfunction

## A MEX file that returns 10 times `own`, plus what the library beside it returns.
%!function build_mex (folder, own, linked)
%!  write_text ([folder "/part.cc"], sprintf ("int part () { return %d; }", linked));
%!  write_text ([folder "/linked.cc"], sprintf (["extern \"C\" void *mxCreateDoubleScalar (double); int part ();\n" ...
%!    "int __octave_mex_soversion__ = 1;\n" ...
%!    "extern \"C\" void mexFunction (int, void **out) { *out = mxCreateDoubleScalar (%d + part ()); }"], 10 * own));
%!  assert (system (["cd '" folder "' && ${PARHIVE_TEST_CROSS}g++ -shared -fPIC part.cc -o libpart.so && " ...
%!                   "${PARHIVE_TEST_CROSS}g++ -shared -fPIC linked.cc -o linked.mex -L. -lpart '-Wl,-rpath,$ORIGIN'"]), 0);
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
%! assert (results_without (folder, job), {2112; 2112; 2113; -1; 4; 5; 1111; 12; 2});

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

## Where the node has the toolbox, a job sees it as the client does, and writes to it.
%!test
%! [folder, cleanup] = toolbox ();
%! write_text ([folder "/late/primes.m"], "function y = primes (n)\n y = 0;\nend");
%! warning ("off", "Octave:shadowed-function", "local");
%! addpath ([folder "/late"], "-end");
%! look = @() {kit_folder(), file_in_loadpath("kit_folder.m", "all"), kit_data(), kit_call(1), primes(3)};
%! job = createJob (c, "AttachedFiles", [folder "/kit/VERSION"]);
%! createTask (job, look, 1);
%! createTask (job, @() write_text ([kit_folder() "/result"], "9"), 0);
%! assert (results_of (job){1}, look ());
%! assert (fileread ([folder "/kit/result"]), "9");
%! rmpath ([folder "/late"]);

## A node that lacks the toolbox, or has another version, gives the client's answer or names the file.
%!test
%! [folder, cleanup] = toolbox ();
%! other = @() system (sprintf (["cp -R '%s gone' '%s' && cd '%s' && rm -r kit/.git kit/tables/t1.txt assets/a.txt && " ...
%!                               "for f in VERSION own.key step2.m; do printf 8 > kit/$f; done"], folder, folder, folder));
%! for replace = {@() [], other}
%!   job = toolbox_job (c);
%!   fail ("results_without (folder, job, replace{1})", "The client has .*kit/own.key.*AttachedFiles");
%!   assert ([job.Tasks(1:2).OutputArguments], {{kit_data(), 1, 2, 1}, 2});
%!   assert (job.Tasks(3).ErrorIdentifier, "parhive:job:missingFile");
%! endfor

## What tasks save beside their code reaches the node's folder, even if that holds another version.
%!test
%! [folder, cleanup] = toolbox ();
%! kept = tempname ();
%! mkdir (kept);
%! write_text ([folder "/kit/kit_save.m"], ["function y = kit_save (x)\n d = kit_folder (); save ([d '/x.txt'], 'x');\n" ...
%!   " write_text ([d '/new/y'], '5'); system (['echo 6 > \"' d '/tables/z\"']); y = {load([d '/x.txt']).x, load([d '/new/y'])};\nend"]);
%! job = createJob (c);
%! createTask (job, "kit_save", 1, {4});
%! assert (results_without (folder, job, @() mkdir (folder) && symlink (kept, [folder "/kit"])), {{4, 5}});
%! assert ({load([kept "/x.txt"]).x, load([kept "/new/y"]), load([kept "/tables/z"])}, {4, 5, 6});
%! assert (sort (readdir (kept))', {".", "..", "new", "tables", "x.txt"});

## Tasks and their commands write in folders and add to files that only the client has.
%!test
%! [folder, cleanup] = scratch_folder ("out1/old", "", "out2/old", "", "out3/old", "", "log.txt", "1",
%!   "logged.m", "function y = logged ()\n y = {load('log.txt'), put('log.txt', 'a')};\nend",
%!   "put.m", "function y = put (f, mode)\n i = fopen (f, mode); fputs (i, '2'); fclose (i); y = load (f);\nend");
%! rmpath (folder);
%! before = cd (folder);
%! unwind_protect
%!   for replace = {@() [], @() mkdir(folder)}
%!     job = createJob (c);
%!     createTask (job, @put, 1, {{"out1/new", "w"}});
%!     createTask (job, @logged, 1);
%!     createTask (job, @(d) [mkdir(d), system(["touch " d "/new"])], 1, {"out2"});
%!     createTask (job, @exist, 1, {"out3/old"});
%!     fail ("results_without (folder, job, replace{1})", "The client has .*out3");
%!     assert ([job.Tasks(1:3).OutputArguments], {2, {1, 12}, [1 0]});
%!     cd (folder);
%!   endfor
%! unwind_protect_cleanup
%!   cd (before);
%!   addpath (folder);
%! end_unwind_protect

## A task reads what its own command has put in place of submitted code or an attached file.
%!test
%! [folder, cleanup] = scratch_folder ("chosen_case.m", "y = 1;", "new case.m", "y = 2;", "in.txt", "3", "new/in.txt", "4");
%! job = batch (c, ["copyfile ([d '/new case.m'], [d '/chosen_case.m']); chosen_case;" ...
%!                  "movefile ([d '/new/in.txt'], d); y(2) = load ([d '/in.txt']);"],
%!              "Workspace", struct ("d", folder), "AttachedFiles", [folder "/in.txt"]);
%! wait (job);
%! assert (load (job).y, [2 4]);

## Code that is edited, rebuilt, deleted or shadowed while a job runs stays as it was submitted.
%!test
%! [folder, cleanup] = toolbox ();
%! [kit, gate] = deal ([folder "/kit"], tempname ());
%! build_mex (kit, 1, 2);
%! mkdir ([folder "/early"]);
%! addpath ([folder "/early"]);
%! job = batch (c, @() {hold_until(gate), evalc("rehash"), kit_call(1), kit_call(2), linked(), kit_folder()}, 1, {});
%! rmpath ([folder "/early"]);
%! wait_until (@() ! isempty (glob ([gate "/run*"])));
%! write_text ([kit "/private/step1.m"], "function y = step1 ()\n y = -1;\nend");
%! write_text ([folder "/early/kit_call.m"], "function y = kit_call (k)\n y = -1;\nend");
%! delete ([kit "/step2.m"], [kit "/kit_folder.m"]);
%! build_mex (kit, 3, 4);
%! write_text ([gate "/go"], "");
%! assert (results_of (job){1}(3:end), {1, 2, 12, kit});

## The same holds for a job's pool.
%!test
%! [folder, cleanup] = toolbox ();
%! gate = tempname ();
%! job = batch (c, "hold_until (gate); parfor k = 1:2, y{k} = {kit_call(k), kit_data()}; end",
%!              "Workspace", struct ("gate", gate), "Pool", 1);
%! expected = {{1, kit_data()}, {2, kit_data()}};
%! wait_until (@() ! isempty (glob ([gate "/run*"])));
%! write_text ([folder "/kit/private/step1.m"], "function y = step1 ()\n y = -1;\nend");
%! delete ([folder "/kit/step2.m"], [folder "/kit/kit_call.m"]);
%! write_text ([gate "/go"], "");
%! wait (job);
%! assert (load (job).y, expected);

## A MEX file takes its library along, and a task runs the code that it has written itself.
%!test
%! [folder, cleanup] = scratch_folder ("made1.m", "function y = made1 ()\n y = 1;\nend");
%! build_mex (folder, 1, 2);
%! job = createJob (c);
%! createTask (job, "linked", 1);
%! assert (results_without (folder, job), {12});
%! given = struct ("file", [folder "/made1.m"], "text", "function y = made1 ()\n y = 2;\nend");
%! job = batch (c, "write_text (file, text); y = feval (sprintf ('made%d', 1));", "Workspace", given);
%! wait (job);
%! assert (load (job).y, 2);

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

## A folder may be on the path by a relative name.
%!test
%! [folder, cleanup] = scratch_folder ("lib/by_relative_name.m", "function y = by_relative_name (), y = 3; end");
%! before = cd (folder);
%! path (["lib" pathsep() path()]);
%! job = batch (c, "by_relative_name", 1);
%! rmpath ("lib");
%! cd (before);
%! assert (results_of (job), {3});
