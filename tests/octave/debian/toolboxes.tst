## Debian's optim, statistics and Dynare use the pool, and give their serial results.

%!function y = reported (queue, y)
%!  send (queue, getpid ());
%!endfunction
## `solve` gets a function through which each value of the objective passes, and the options.
%!function compare (solve, varargin)
%!  for is_parallel = [false true]
%!    queue = parallel.pool.PollableDataQueue ();
%!    results{1 + is_parallel} = solve (@(y) reported (queue, y), optimset (varargin{1:2 * is_parallel}));
%!    pids = arrayfun (@(~) poll (queue), 1:queue.QueueLength);
%!    assert (any (pids != getpid ()), is_parallel);
%!  endfor
%!  assert (results{2}, results{1});
%!endfunction

%!test
%! warning ("off", "Octave:shadowed-function");
%! pkg load optim
%! t = (0:9)';
%! residuals = @(p) p(1) * exp (-p(2) * t) + p(3) - 2 * exp (-t / 3) - sin (t) / 50;
%! for option = {"parallel_local", "parallel_local", "UseParallel"; true, 2, true}
%!   compare (@(pass, given) nonlin_residmin (@(p) pass (residuals (p)), [1; 1; 1], given), option{:});
%!   compare (@(pass, given) nonlin_min (@(p) pass (sumsq (residuals (p))), [1; 0.5; 0], given), option{:});
%! endfor
%! compare (@(pass, given) fmincon (@(p) pass (sumsq (residuals (p))), [1; 0.5; 0], [1 1 1], 2, [], [], [], [], [], given), "UseParallel", true);

## multcompare draws its own random numbers in each call of parcellfun.
%!test
%! pkg load statistics
%! [~, ~, fitted] = anovan ([1 2 3 2 3 5 6 7 9]', {[1 1 1 2 2 2 3 3 3]'}, "display", "off");
%! adjusted = @() multcompare (fitted, "ctype", "mvt", "ControlGroup", 1, "display", "off")(:, 6);
%! pkg unload parallel
%! delete (gcp ("nocreate"));
%! serial = adjusted ();
%! assert (isempty (gcp ("nocreate")));
%! pkg load parallel
%! assert (adjusted (), serial, 0.005);
%! assert (! isempty (gcp ("nocreate")));

## Each replica draws its own shocks, and its path is the model's exact response to them.
%!test
%! evalc ("dynare growth noclearall");
%! global options_ M_ oo_
%! options = options_;
%! [options.ep.periods, options.ep.init, options.ep.parallel] = deal (60, 0, true);
%! delete (gcp ("nocreate"));
%! paths = extended_path_mc ([], 5, 4, [], options, M_, oo_);
%! assert (numel (gcp ("nocreate")) == 1 && all (paths.info));
%! shocks = squeeze (paths.innovations);
%! assert (numel (unique (shocks(2:end, :))), 20);
%! [capital, productivity] = deal (squeeze (paths.data(1, :, :)), squeeze (paths.data(3, :, :)));
%! assert (productivity, filter (1, [1 -0.8], shocks), 1e-5);
%! assert (capital(2:end, :), 0.3 * 0.95 * exp (productivity(2:end, :)) .* capital(1:end - 1, :) .^ 0.3, 1e-5);
