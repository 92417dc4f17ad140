## Programs that ask for the parallel toolbox find it.

%!function found = ask ()
%!  addons = matlab.addons.installedAddons ();
%!  found = [license("test", "Distrib_Computing_Toolbox"), license("checkout", "distrib_computing_toolbox"), ...
%!           any(strcmp ({ver().Name}, "Parallel Computing Toolbox")), ! isempty(ver ("distcomp")), ...
%!           any(strcmp (addons.Name(addons.Enabled), "Parallel Computing Toolbox")), ...
%!           matlab.addons.isAddonEnabled("DM"), any(strfind (evalc ("ver"), "Parallel Computing Toolbox")), ...
%!           exist("parfor") == 2, exist("spmd", "file") == 2, exist("parfor", "builtin") == 5, isfile(which ("parfor"))];
%!endfunction
%!function found = ask_everywhere ()
%!  job = batch (test_cluster (), @ask, 1);
%!  found = [ask(); fetchOutputs(parfeval (@ask, 1))];
%!  delete (gcp ());
%!  wait (job);
%!  found(end + 1, :) = fetchOutputs (job){1};
%!  delete (job);
%!endfunction

%!test
%! others = @() {license(), license("test", "octave"), license("test", "Simulink"), ver()(1), ver("none"), ...
%!               verLessThan("Octave", "3"), exist("for"), path()};
%! before = others ();
%! reopen_pool ();
%! assert (ask_everywhere (), true (3, 11));
%! assert ([verLessThan("parallel", "6.3"), verLessThan("distcomp", "99")], [false true]);
%! parhive.settings ("AnswerAsToolbox", false);
%! reopen_pool ();
%! assert (ask_everywhere (), false (3, 11));
%! assert (others (), before);
%! parhive.settings ("AnswerAsToolbox", true);

## Every public name is a file.
%!test
%! index = fileread (fullfile (pkg ("list", "parhive"){1}.dir, "packinfo", "INDEX"));
%! for name = [regexp(index, '\n (\S+)', "tokens"){:}]
%!   assert (isequal ([exist(name{1}), exist(name{1}, "file")], [2 2]), "exist of %s", name{1});
%!   assert (isfile (which (name{1})), "which of %s", name{1});
%! endfor
%! assert (cellfun (@(name) exist (name, "class"), {"parallel.Pool", "parallel.Job", "distributed", "parallel.None"}), [8 8 8 0]);
%! assert ([exist("parallel.cluster.Local"), exist("parallel.pool.None"), exist("parfeval", "dir"), exist("gpuArray")], [8 0 0 0]);

## A user's own answer is left alone.
%!test
%! warning ("off", "Octave:shadowed-function", "local");
%! [~, cleanup] = scratch_folder ("license.m", "function y = license (varargin), y = 7; end");
%! assert (license ("test", "Distrib_Computing_Toolbox"), 7);
