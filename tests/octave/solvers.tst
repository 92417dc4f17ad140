## With UseParallel, the pool evaluates finite differences, and the result is the serial one.

%!function y = valley (x)
%!  y = sumsq (1 - x(:)) + 10 * sumsq (x(2:end) - x(1:end - 1) .^ 2);
%!endfunction
%!function y = reported (queue, y)
%!  send (queue, getpid ());
%!endfunction
## `solve` gets a function through which each value of the objective passes, and the options.
%!function compare (solve, outputs, options)
%!  for is_parallel = [false true]
%!    queue = parallel.pool.PollableDataQueue ();
%!    results{1 + is_parallel} = nthargout (1:outputs, solve, @(y) reported (queue, y), options (is_parallel));
%!    pids{1 + is_parallel} = arrayfun (@(~) poll (queue), 1:queue.QueueLength);
%!  endfor
%!  assert (results{2}, results{1});
%!  assert (numel (pids{2}), numel (pids{1}));
%!  assert (cellfun (@(all) any (all != getpid ()), pids), [false true]);
%!endfunction

%!test
%! assert (evalc ('options = optimset ("useparallel", true);'), "");
%! assert (options.UseParallel);
%!test
%! for kind = {"forward", "central"}
%!   options = @(is_on) optimset ("UseParallel", is_on, "FinDiffType", kind{1}, "FunValCheck", "on", "MaxIter", 6);
%!   compare (@(pass, given) fminunc (@(x) pass (valley (x)), [0; 2; 1; 3], given), 6, options);
%!   compare (@(pass, given) fsolve (@(x) pass ([x .^ 3 - (1:3)'; sum(x) - 3]), [1; 1; 1], given), 5, options);
%! endfor
%!test compare (@(pass, given) fsolve (@(x) pass (x .^ 2 - [2 3]), [1 1], given), 2, @(is_on) struct ("UseParallel", merge (is_on, "always", "never")));
%!error <UseParallel must be> fsolve (@sin, 1, optimset ("UseParallel", "maybe"));
%!error id=test:far fminunc (@(x) x + ifelse (isempty (getCurrentTask ()), @() 0, @() error ("test:far", "no")) (), 1, optimset ("UseParallel", true));

## sqp takes no options, so it follows the setting. An option overrides that.
%!test
%! unwind_protect
%!   setting = @(is_on) evalc (sprintf ("parhive.settings ('UseParallel', %d)", is_on));
%!   compare (@(pass, ~) sqp ([0; 2; 1], @(x) pass (valley (x)), @(x) pass (sum (x) - 2), @(x) pass (x(1:2)), -[5; 5; 5], [5; 5; 5], 6), 6, setting);
%!   compare (@(pass, ~) fminunc (@(x) pass (valley (x)), [0 2], optimset ("MaxIter", 3)), 2, setting);
%!   compare (@(pass, given) fsolve (@(x) pass (x .^ 2 - 2), [1 1], given), 2, @(is_on) optimset ("UseParallel", is_on));
%! unwind_protect_cleanup
%!   parhive.settings ("UseParallel", false);
%! end_unwind_protect

## The other solvers say once that they stay serial.
%!test
%! for solve = {@fzero, {[-1 2]}; @fminbnd, {-1, 2}; @fminsearch, {1}}'
%!   run_with = @(is_on) solve{1} (@(x) x ^ (2 - isequal (solve{1}, @fzero)), solve{2}{:}, optimset ("UseParallel", is_on));
%!   for call = [false true true; false true false]
%!     printed = evalc ("found = run_with (call(1));");
%!     assert (abs (found) < 1e-3 && any (strfind (printed, "runs on one core")) == call(2));
%!   endfor
%! endfor
