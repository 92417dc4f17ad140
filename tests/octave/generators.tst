## MATLAB's generators, in rng and RandStream.

%!shared types
%! types = {"Threefry", "Philox", "combRecursive"};

## With the seed 0, each begins as its authors' reference does.
%!test
%! unit = @(text) hex2dec (text) / 2 ^ 52;
%! rng (0, "Threefry");
%! assert (rand (2, 1), unit (["09218ebde6c85"; "55941f5266d86"]), eps);
%! rng (0, "philox");
%! assert (rand (2, 1), unit (["6627e8d5e169c"; "bc57ac4c9b00d"]), eps);
%! rng (0, "combRecursive");
%! assert (rand (), 0.1270111220 + 0.3185275654 / 2 ^ 24, 1e-10);

%!test
%! draw = @() [rand(1, 3), randn(1, 3), randi(1e9), randperm(1e9, 1), rande()];
%! for k = 1:numel (types)
%!   rng (5, types{k});
%!   first(k, :) = draw ();
%!   saved = rng ();
%!   assert ({lower(saved.Type), saved.Seed}, {lower(types{k}), 5});
%!   next = draw ();
%!   rng (5);
%!   assert (draw (), first(k, :));
%!   before = rng (1, "twister");
%!   assert ({rng().Type, RandStream.getGlobalStream().Type, before.Type}, {"twister", "mt19937ar", saved.Type});
%!   rng (saved);
%!   assert (draw ()(1:8), next(1:8));
%!   assert (RandStream.getGlobalStream ().Seed, 5);
%!   assert (rand (RandStream (types{k}, "Seed", 5), 1, 3), first(k, 1:3));
%! endfor
%! assert (numel (unique (first)), 27);
%! rand ("state", 1);
%! octaves = rand ();
%! rng (3, "Threefry");
%! rand ("state", 1);
%! assert (rand (), octaves);
%!test
%! for name = {"simdTwister", "multFibonacci", "v4", "mrg32k3a"}
%!   rng (2, name{1});
%!   first = rand ();
%!   rng (2, name{1});
%!   assert (rand (), first);
%! endfor
%! rng ("shuffle", "Threefry");
%! rng default
%! assert (rng ().Type, "twister");
%!error <unknown random number generator> rng (1, "none")
%!error id=parhive:invalidValue rng (-1, "Threefry")

## The numbers are sound, within a substream and across streams and substreams.
%!test
%! for type = types
%!   [a, b] = RandStream.create (type{1}, "NumStreams", 2, "Seed", 1);
%!   y = [rand(a, 4000, 1), rand(b, 4000, 1, "single"), randi(a, 2, 4000, 1) - 1, randn(a, 4000, 1)];
%!   a.Substream = 2;
%!   y = double ([y, rand(a, 4000, 1)]);
%!   assert ([mean(y); std(y)], [0.5 0.5 0.5 0 0.5; sqrt(1 ./ [12 12 4 1 12])], 0.05);
%!   assert (corr (y), eye (5), 0.06);
%!   state = a.State;
%!   next = rand (a);
%!   a.State = state;
%!   assert (rand (a), next);
%! endfor

## A stream travels with its position, and an iteration's generator does not reach the next.
%!test
%! stream = RandStream ("Threefry", "Seed", 3);
%! rand (stream, 1, 3);
%! assert (fetchOutputs (parfeval (@rand, 1, stream)), rand (stream));
%! for limit = [0 3]
%!   parfor (k = 1:6, limit)
%!     rng (3, "Philox");
%!     own = RandStream.getGlobalStream ();
%!     set (own, "Substream", k);
%!     y(limit + 1, k) = randn ();
%!   endparfor
%! endfor
%! assert (y(4, :), y(1, :));
%! assert (numel (unique (y(1, :))), 6);
%! for run = 1:2
%!   rng (1, "Threefry");
%!   parfor k = 1:6, z(run, k) = rand (); kinds{k} = rng ().Type; endparfor
%! endfor
%! assert ({z(1, :), numel(unique (z)), unique(kinds)}, {z(2, :), 6, {"twister"}});
