## Loops of every shape, drawn from a seed, against the same loops run by `for`.
## PARHIVE_TEST_LOOPS sets how many, and PARHIVE_TEST_SEED the first seed.

%!function seeds = seeds_to_try ()
%!  first = max (str2double (getenv ("PARHIVE_TEST_SEED")), 1);
%!  seeds = first:first + max (str2double (getenv ("PARHIVE_TEST_LOOPS")), 300) - 1;
%!endfunction

%!function [ending, on_workers] = compare (seed, wild)
%!  rand ("state", seed);
%!  code = random_loop (wild);
%!  serial = outcome_of (strrep (code, "parfor", "for"));
%!  parallel = outcome_of (code);
%!  ending = serial{1};
%!  on_workers = false;
%!  if (strcmp (ending, "result") && strcmp (parallel{1}, "result"))
%!    on_workers = ! any (parallel{2}.pids == getpid ());
%!    parallel{2}.pids(:) = getpid ();
%!  elseif (strcmp (ending, "error"))
%!    ## Which iteration's error wins is not specified.
%!    serial = serial(1);
%!    parallel = parallel(1);
%!  endif
%!  if (! identical (parallel, serial))
%!    error ("seed %d:\n%s\nfor:\n%sparfor:\n%s", seed, code, disp (serial), disp (parallel));
%!  endif
%!endfunction

## The same loops, with numbers drawn in them: those depend on the seed alone, and not on the workers.
%!test
%! warning ("off", "all");
%! seeds = seeds_to_try ();
%! for seed = seeds(1:10:end)
%!   rand ("state", seed);
%!   code = strrep (random_loop (true), "pids, getpid()", "pids, rand() + randn()");
%!   outcomes = cellfun (@(most) outcome_of (["rng (5); " regexprep(code, 'parfor (.*?)\n', ["parfor ($1, " most ")\n"])]),
%!                       {"1", "3"}, "UniformOutput", false);
%!   assert (strcmp (outcomes{1}{1}, outcomes{2}{1}), "seed %d", seed);
%!   assert (strcmp (outcomes{1}{1}, "error") || identical (outcomes{:}), "seed %d", seed);
%! endfor

%!test
%! warning ("off", "all");
%! warning ("error", "parhive:parfor:serial");
%! for seed = seeds_to_try ()
%!   [ending, on_workers] = compare (seed, false);
%!   assert (strcmp (ending, "result") && on_workers, "seed %d did not run on workers", seed);
%! endfor

%!test
%! warning ("off", "all");
%! warning ("off", "parhive:parfor:serial");
%! seeds = seeds_to_try ();
%! [~, on_workers] = arrayfun (@(seed) compare (seed, true), seeds, "UniformOutput", false);
%! share = mean ([on_workers{:}]);
%! assert (share > 0.3 && share < 0.9, "%g of the wild loops ran on workers", share);
