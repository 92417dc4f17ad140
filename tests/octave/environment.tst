## Workers follow the client.

%!test
%! [folder, cleanup] = scratch_folder ("here/which_one.m", "function y = which_one (), y = 1; end",
%!                                     "there/which_one.m", "function y = which_one (), y = 2; end");
%! before = pwd ();
%! ## A node that lacks the folder has a copy of it.
%! look = @() {cellfun(@(name) endsWith (pwd (), [folder name]), {"/here", "/there"}), which_one()};
%! cd (fullfile (folder, "here"));
%! unwind_protect
%!   assert (on_each_worker (look), repmat ({{[true false], 1}}, 1, 3));
%!   cd ("../there");
%!   parfor i = 1:3, cd ("/"); endparfor
%!   assert (on_each_worker (look), repmat ({{[false true], 2}}, 1, 3));
%! unwind_protect_cleanup
%!   cd (before);
%! end_unwind_protect

%!test
%! [~, cleanup] = scratch_folder ("comes_and_goes.m", "function y = comes_and_goes (), y = 1; end");
%! assert (on_each_worker (@() comes_and_goes ()), {1, 1, 1});
%! clear cleanup;
%! assert (on_each_worker (@() exist ("comes_and_goes")), {0, 0, 0});

## Edits are seen at once, however quick and whatever the kind of file.
%!test
%! [folder, cleanup] = scratch_folder ("calls_private.m", "function y = calls_private (), y = edited (); end",
%!                                     "private/edited.m", "");
%! kinds = {"edited.m", @() edited (); "private/edited.m", @() calls_private ();
%!          "+kit/edited.m", @() kit.edited ()};
%! for k = 1:rows (kinds)
%!   for version = 1:3
%!     write_text (fullfile (folder, kinds{k, 1}), sprintf ("function y = edited (), y = %d%d; end", k, version));
%!     assert (on_each_worker (kinds{k, 2}), num2cell (repmat (10 * k + version, 1, 3)));
%!   endfor
%! endfor
%!test
%! text = "classdef Edited\nmethods (Static)\nfunction y = version (), y = %d; end\nend\nend";
%! [folder, cleanup] = scratch_folder ();
%! for version = 1:2
%!   write_text (fullfile (folder, "Edited.m"), sprintf (text, version));
%!   assert (on_each_worker (@() Edited.version ()), {version, version, version});
%! endfor
%!test
%! for version = 1:2
%!   eval (sprintf ("function y = typed (), y = %d; end", version));
%!   assert (on_each_worker (@() typed ()), {version, version, version});
%! endfor
%! clear typed;
%! assert (on_each_worker (@() exist ("typed")), {0, 0, 0});

%!test
%! setenv ("PARHIVE_TEST_VALUE", "a=b");
%! assert (on_each_worker (@() getenv ("PARHIVE_TEST_VALUE")), {"a=b", "a=b", "a=b"});
%! unsetenv ("PARHIVE_TEST_VALUE");
%! assert (all (cellfun (@isempty, on_each_worker (@() getenv ("PARHIVE_TEST_VALUE")))));
%!test
%! format long;
%! shown = on_each_worker (@() disp (pi));
%! format;
%! assert (shown{1}, "3.141592653589793\n");
%!test
%! warning ("error", "test:strict", "local");
%! assert_agrees ("parfor i = 1, warning ('test:strict', 'now an error'); end", "error");
%!test
%! code = "warning ('error', 'Octave:language-extension', 'local'); parfor i = 1:2, result(i) = i; end";
%! assert (outcome_of (code), {"result", [1 2]});
%!test
%! lsode_options ("relative tolerance", 1e-2);
%! lsode_options ("integration method", "non-stiff");
%! quad_options ("absolute tolerance", 1);
%! spparms ("bandden", 0.25);
%! assert_agrees ("parfor i = 1:2, y{i} = {lsode(@(v, t) -i * v, 1, [0 1]), quad_options('absolute tolerance'), spparms('bandden')}; end, result = y;");

## Some of these interrupts meet a worker while it sets its path.
%!test
%! for delay = (0:40) / 2000
%!   [~, cleanup] = scratch_folder ();
%!   futures = parfevalOnAll (@pause, 0, 60);
%!   pause (delay);
%!   cancel (futures);
%!   clear cleanup;
%!   assert (on_each_worker (@() exist ("ismember")), {2, 2, 2});
%! endfor

## The client keeps what it last sent, and must notice each change between two calls.
%!test
%! ask = @(question) fetchOutputs (parfeval (question, 1));
%! for state = {"off", "error", "on", "off"}
%!   warning (state{1}, "test:followed");
%!   assert (ask (@() warning ("query", "test:followed").state), state{1});
%! endfor
%! assert (ask (@() exist ("newcomer")), 0);
%! for version = 1:2
%!   eval (sprintf ("function y = newcomer (), y = %d; end", version));
%!   assert (ask (@() feval ("newcomer")), version);
%! endfor
%! clear newcomer;
%! assert (ask (@() exist ("newcomer")), 0);
%! [folder, cleanup] = scratch_folder ("on_path.m", "function y = on_path (), y = 1; end");
%! without = strrep (path (), [folder pathsep], "");
%! for leave = {@() rmpath(folder), @() path(without)}
%!   assert (ask (@() on_path ()), 1);
%!   leave{1} ();
%!   assert (ask (@() exist ("on_path")), 0);
%!   addpath (folder);
%! endfor

%!function digits = asked_with_local_precision ()
%!  output_precision (3, "local");
%!  digits = fetchOutputs (parfeval (@output_precision, 1));
%!endfunction

%!test
%! format;
%! assert (fetchOutputs (parfeval (@output_precision, 1)), 5);
%! assert (asked_with_local_precision (), 3);
%! assert (fetchOutputs (parfeval (@output_precision, 1)), 5);
%! output_precision (7);
%! assert (fetchOutputs (parfeval (@output_precision, 1)), 7);
%! format long;
%! assert (fetchOutputs (parfeval (@output_precision, 1)), 16);
%! format;

%!test
%! file = tempname ();
%! parfor i = 1, fwrite (fopen (file, "w"), "never closed"); endparfor
%! assert (any (strcmp (on_each_worker (@() nthargout (2, @system, ["cat 2>&1 " file])), "never closed")));

## The client's umask and graphics defaults
%!function seen = mask_and_defaults ()
%!  seen = {umask(0), get(0, "defaultlinelinewidth"), get(0, "defaultfigurevisible")};
%!  umask (seen{1});
%!endfunction
%!test
%! first = mask_and_defaults ();
%! unwind_protect
%!   for step = {{27, 3, "off"}, {2, 4, "remove"}}
%!     umask (step{1}{1});
%!     set (0, "defaultlinelinewidth", step{1}{2}, "defaultfigurevisible", step{1}{3});
%!     assert (on_each_worker (@mask_and_defaults), repmat ({mask_and_defaults()}, 1, 3));
%!   endfor
%!   set (0, "defaultlinecreatefcn", @(varargin) 42);
%!   assert (fetchOutputs (parfeval (@() get (0, "defaultlinecreatefcn") (), 1)), 42);
%! unwind_protect_cleanup
%!   umask (first{1});
%!   set (0, "defaultlinelinewidth", "remove", "defaultlinecreatefcn", "remove");
%! end_unwind_protect
%! assert (on_each_worker (@mask_and_defaults), {first, first, first});

## A rebuilt MEX file is loaded anew, also a private one.
%!test
%! code = ["void *mxCreateDoubleScalar (double); int __octave_mex_soversion__ = 1;\n", ...
%!         "void mexFunction (int n, void **out) { *out = mxCreateDoubleScalar (VERSION); }"];
%! [folder, cleanup] = scratch_folder ("calls_built.m", "function y = calls_built (), y = hidden (); end",
%!                                     "private/note.txt", "");
%! [source, built] = deal ([tempname() ".c"], [tempname() ".mex"]);
%! write_text (source, code);
%! for version = 1:2
%!   assert (system (sprintf ("${PARHIVE_TEST_CROSS}gcc -shared -fPIC -DVERSION=%d '%s' -o '%s'", version, source, built)), 0);
%!   for file = strcat (folder, {"/rebuilt.mex", "/private/hidden.mex"})
%!     [~] = unlink (file{1});
%!     write_text (file{1}, fileread (built));
%!   endfor
%!   assert (on_each_worker (@() [rebuilt(), calls_built()]), repmat ({[version, version]}, 1, 3));
%! endfor

## What is set up on the workers lasts until the client changes the same thing.
%!function folder = set_up_here ()
%!  folder = tempname ();
%!  mkdir (folder);
%!  cd (folder);
%!  addpath (folder);
%!  setenv ("PARHIVE_TEST_OWN", folder);
%!  warning ("off", "test:own");
%!  format long;
%!  spparms ("piv_tol", 0.5);
%!  lsode_options ("step limit", 7);
%!endfunction
%!function kept = set_up_kept ()
%!  folder = getenv ("PARHIVE_TEST_OWN");
%!  kept = [strcmp(pwd (), folder), any(strcmp (strsplit (path (), pathsep), folder)), ...
%!          strcmp(warning ("query", "test:own").state, "off"), output_precision() == 16, ...
%!          spparms("piv_tol") == 0.5, lsode_options("step limit") == 7];
%!endfunction
%!test
%! for way = {"spmd, set_up_here (); end", "wait (parfevalOnAll (@set_up_here, 0));", ...
%!            "c = parallel.pool.Constant (@set_up_here); on_each_worker (@() c.Value);"}
%!   reopen_pool ();
%!   eval (way{1});
%!   [~, cleanup] = scratch_folder ("added_later.m", "function y = added_later (), y = 1; end");
%!   setenv ("PARHIVE_TEST_VALUE", way{1});
%!   warning ("off", sprintf ("test:other%d", numel (way{1})));
%!   spparms ("bandden", 1 / numel (way{1}));
%!   lsode_options ("maximum step size", numel (way{1}));
%!   fail ("parfor i = 1:3, cd ('/'); error ('failed'); end", "failed");
%!   cancel (parfevalOnAll (@pause, 0, 60));
%!   look = @() {set_up_kept(), added_later(), getenv("PARHIVE_TEST_VALUE"), spparms("bandden")};
%!   assert (on_each_worker (look), repmat ({{true(1, 6), 1, way{1}, spparms("bandden")}}, 1, 3));
%! endfor
%! ## Only one worker has work while the client is elsewhere.
%! before = cd ("..");
%! wait (parfeval (@() 1, 0));
%! cd (before);
%! warning ("error", "test:own", "local");
%! output_precision (4, "local");
%! assert (on_each_worker (@set_up_kept), repmat ({logical([0 1 0 0 1 1])}, 1, 3));
%! reopen_pool ();

## If a command gives each process its own value, each keeps it.
%!test
%! pctRunOnAll ("setenv ('PARHIVE_TEST_OWN', num2str (getpid ()));");
%! assert (on_each_worker (@() str2double (getenv ("PARHIVE_TEST_OWN")) == getpid ()), {true, true, true});
%! setenv ("PARHIVE_TEST_OWN", "shared");
%! assert (on_each_worker (@() getenv ("PARHIVE_TEST_OWN")), {"shared", "shared", "shared"});

## From a folder of its own, a worker still finds the functions in the client's, and below it.
%!test
%! [folder, cleanup] = scratch_folder ("top/beside.m", "function y = beside (), y = 1; end",
%!                                     "top/lib/below.m", "function y = below (), y = 2; end");
%! before = cd ([folder "/top"]);
%! lib = merge (strcmp (gcp ().Cluster.Type, "Local"), "lib", [folder "/top/lib"]);
%! addpath (lib);
%! unwind_protect
%!   spmd, cd ("/"); endspmd
%!   assert (on_each_worker (@() {pwd(), beside(), below()}), repmat ({{"/", 1, 2}}, 1, 3));
%! unwind_protect_cleanup
%!   rmpath (lib);
%!   cd (before);
%! end_unwind_protect
%! assert (on_each_worker (@() exist ("beside")), {0, 0, 0});

## A function that starts up once in each process keeps its folder on the path.
%!function count = start_up_once ()
%!  persistent folder = "";
%!  if (isempty (folder))
%!    folder = tempname ();
%!    mkdir (folder);
%!    addpath (folder);
%!  endif
%!  count = {folder, sum(strcmp (strsplit (path (), pathsep), folder))};
%!endfunction
%!test
%! first = on_each_worker (@start_up_once);
%! [~, cleanup] = scratch_folder ();
%! assert (on_each_worker (@start_up_once), first);
%! assert (cellfun (@(it) it{2}, first), [1 1 1]);

## Globals
%!test
%! global direct
%! direct = 2;
%! shared_setting (5);
%! said = evalc ("parfor i = 1:3, y(i) = direct * shared_setting (); endparfor");
%! assert ({y, said}, {[10 10 10], ""});
%!test
%! clear -global setting;
%! parfor i = 1:9, shared_setting (i); y(i) = shared_setting (); endparfor
%! assert (y, 1:9);
%!test
%! pctRunOnAll shared_setting (getpid ());
%! assert (on_each_worker (@() shared_setting () == getpid ()), {true, true, true});
%! assert (shared_setting (), getpid ());
%!error id=test:remote pctRunOnAll ("if (! isempty (getCurrentTask ())), error ('test:remote', 'no'); end")

## Random numbers
%!test
%! draw = @() [rand(), randn(), rande(), randg(2), randp(1e9, 1, 3) * [1; 1e-3; 1e-6]];
%! draws = [vertcat(on_each_worker (draw){:}); draw()];
%! state = rand ("state");
%! reopen_pool ();
%! assert (rand ("state"), state);
%! draws = [draws; vertcat(on_each_worker (draw){:})];
%! assert (numel (unique (draws)), numel (draws));

## Threads
%!function count = threads_after_blas ()
%!  rand (600) * rand (600);
%!  fft2 (rand (256));
%!  ## qemu-user has a thread of its own.
%!  is_emulated = strcmp (getenv ("PARHIVE_TEST_CROSS"), "aarch64-linux-gnu-");
%!  count = numel (readdir ("/proc/self/task")) - 2 - is_emulated;
%!endfunction
%!test
%! assert (on_each_worker (@() [threads_after_blas(), nproc()]), repmat ({[1, nproc()]}, 1, 3));
%!testif ; can_test ("OpenBLAS with threads", has_threaded_blas ())
%! delete (gcp ());
%! cluster = test_cluster ();
%! cluster.NumThreads = 2;
%! pool = parpool (cluster, 1);
%! assert (on_each_worker (@() [threads_after_blas() > 1, fftw("threads")]), {[1, 2]});
%! delete (pool);
