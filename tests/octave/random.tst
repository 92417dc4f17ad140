## A seeded program repeats, whatever runs its work.

%!function y = draw_all ()
%!  y = [rand(), randn(), rande(), randg(2), randp(1e9) + randi(1e9), randperm(1e6, 1) + rand()];
%!endfunction
%!function y = in_loop (most = Inf)
%!  parfor (i = 1:40, most), y(i, :) = draw_all (); endparfor
%!endfunction
%!function y = everywhere ()
%!  futures = [parfeval(@draw_all, 1), parfeval(@draw_all, 1)];
%!  spmd, in_block = draw_all (); endspmd
%!  y = [in_loop(); fetchOutputs(futures); vertcat(in_block{:}); fetchOutputs(parfevalOnAll (@draw_all, 1)); in_loop()];
%!endfunction

%!test
%! tolerance = rounding_tolerance ();
%! rng (1);
%! first = everywhere ();
%! rng (1);
%! assert (everywhere (), first, tolerance);
%! rng (2);
%! all = [first; everywhere(); everywhere()];
%! assert (numel (unique (all(:, 1:4))), numel (all(:, 1:4)));
%! for most = 1:2
%!   rng (1);
%!   expected = in_loop ();
%!   rng (1);
%!   assert (in_loop (most), expected, tolerance);
%! endfor
## Every way of seeding
%!test
%! saved = rng ();
%! ways = {@() rand("state", 3), @() rand("twister", 3), @() rand("seed", 3), @() rng(saved), ...
%!         @() RandStream.setGlobalStream(RandStream ("twister", "Seed", 3))};
%! for way = ways
%!   for run = 1:2
%!     way{1} ();
%!     parfor i = 1:9, y(run, i) = rand (); endparfor
%!     after(run) = rand ();
%!   endfor
%!   assert ({y(1, :), after(1)}, {y(2, :), after(2)});
%! endfor
%! for run = 1:2
%!   rng ("shuffle");
%!   randn ("state", 5);
%!   parfor i = 1:9, y(run, i) = randn (); endparfor
%! endfor
%! assert (y(1, :), y(2, :), rounding_tolerance ());
## The numbers are sound.
%!test
%! rng (1);
%! parfor i = 1:4000, y(i, :) = [rand(1, 2), randn()]; endparfor
%! assert ([mean(y), std(y)], [0.5, 0.5, 0, sqrt(1 / 12) * [1 1], 1], 0.05);
%! assert (corr ([y(1:end - 1, :), y(2:end, :)]), eye (6), 0.07);
## A loop that draws none, or seeds itself, leaves the client's stream alone.
%!test
%! before = rng ();
%! parfor i = 1:9, y(i) = i; endparfor
%! parfor i = 1:9, rng (i); y(i) = rand (); endparfor
%! wait (parfeval (@rand, 1));
%! assert (rng (), before);
%! for i = 1:9, rng (i); assert (y(i), rand ()); endfor
## Code that borrows the generator and puts it back changes nothing.
%!function borrow_generator ()
%!  saved = rng ();
%!  rng (7);
%!  rand (RandStream ("twister"));
%!  rng (saved);
%!endfunction
%!test
%! for run = 1:2
%!   rng (1);
%!   for k = 1:2
%!     if (run == 2), borrow_generator (); endif
%!     parfor i = 1:3, if (run == 2), borrow_generator (); endif, y(i) = rand (); endparfor
%!     all(run, :, k) = [y, fetchOutputs(parfeval (@rand, 1)), fetchOutputs(parfeval (@rand, 1))];
%!   endfor
%! endfor
%! assert (all(1, :), all(2, :));
%! assert (numel (unique (all)), 10);
## A worker's own stream lasts until the client seeds again.
%!test
%! for k = 1:3, rng (k); expected(k, :) = rand (1, 3); endfor
%! spmd, rng (labindex ()); a = rand (); endspmd
%! spmd, b = rand (); endspmd
%! assert ([[a{:}]; [b{:}]; [on_each_worker(@() rand ()){:}]]', expected);
%! pctRunOnAll rng (2);
%! assert (on_each_worker (@() rand ()), repmat ({expected(2)}, 1, 3));
%! rng (1);
%! assert (numel (unique ([on_each_worker(@() rand ()){:}])), 3);
## A loop that goes on serially keeps its numbers, and so does one that is debugged.
%!test
%! warning ("off", "parhive:parfor:serial", "local");
%! warning ("off", "parhive:parfor:onClient", "local");
%! for run = 1:3
%!   parhive.settings ("RunOnClient", run == 3);
%!   rng (1);
%!   parfor i = 1:30, if (run == 2), ticket (); endif, y(run, i) = rand (); ids(i) = getpid (); endparfor
%!   after(run) = rand ();
%!   assert (ids(end) == getpid (), run > 1);
%! endfor
%! parhive.settings ("RunOnClient", false);
%! assert ([y, after'], repmat ([y(1, :), after(1)], 3, 1));

## A failed iteration is named, and runs again on the client.
%!test
%! rng (1);
%! parfor i = 3:2:21, y(i) = rand (); endparfor
%! rng (1);
%! client = getpid ();
%! try
%!   parfor i = 3:2:21
%!     drawn = rand ();
%!     if (i == 9 && getpid () != client), error ("test:nine", "as it was"); endif
%!   endparfor
%! catch failure
%! end_try_catch
%! assert ({failure.identifier, failure.message}, {"test:nine", "as it was"});
%! assert (any (strcmp ({failure.stack.name}, "parfor iteration i = 9")));
%! again = parhive.rerunIteration ();
%! assert ([again.i, again.drawn], [9, y(9)]);
%!test
%! y = zeros (2, 900);
%! try
%!   parfor i = 1:900, y(:, i) = 1:2 + (i == 700); endparfor
%! catch failure
%! end_try_catch
%! assert (any (strcmp ({failure.stack.name}, "parfor iteration i = 700")));
%! fail ("parhive.rerunIteration ()", "nonconformant");
%!error id=parhive:parfor:noFailure parfor i = 1:2, endparfor, parhive.rerunIteration ();
