## One worker each on x86-64, arm64 and i386, for a client that is any of them.

%!shared processor, all_three, values
%! processor = @() strtok (computer (), "-");
%! all_three = {"aarch64", "i686", "x86_64"};
%! values = {pi, NA, -0, intmax("uint64"), intmin("int64"), char(0:255), single(1i), 1:1000, ...
%!   eye(3), eye(3)(:, [2 3 1]), sprandn(400, 500, 0.05), sparse([0 2i]), sparse([true false]), ...
%!   sparse(0, 3), ones(2, 0, 3), rand(600), struct("a", {1, {"x"}})};

## A job, with a function of the client's.
%!test
%! [folder, cleanup] = scratch_folder ("thrice.m", "function y = thrice (x)\n y = 3 * x;\nend");
%! job = createJob (test_cluster (), "NumWorkersRange", [3 3]);
%! createTask (job, @(k, given) deal (processor (), thrice (k), given), 3, {{1, values}, {2, values}, {3, values}});
%! outputs = results_of (job);
%! assert (sort (outputs(:, 1))', all_three);
%! assert ([outputs{:, 2}], [3 6 9]);
%! assert (identical (outputs(:, 3), {values; values; values}));

%!test
%! reopen_pool ();
%! assert (sort (on_each_worker (processor)), all_three);

## A loop, with each kind of variable.
%!test
%! [A, S, total, joined] = deal (magic (60), sparse (magic (60)), 0, []);
%! parfor k = 1:60
%!   where{k} = processor ();
%!   products(:, k) = A * S(:, k);
%!   total += k^2;
%!   joined = [joined, k];
%! endparfor
%! assert (unique (where), all_three);
%! assert ({products, total, joined}, {A * A, sumsq(1:60), 1:60});

%!test
%! back = on_each_worker (@() values);
%! assert (identical (back, {values, values, values}));
%! future = parfevalOnAll (@(given) {processor(), given}, 1, values);
%! back = fetchOutputs (future);
%! assert (sort (back(:, 1))', all_three);
%! assert (identical (back(:, 2), {values; values; values}));

## Each processor's Octave rounds these in its own way, but one that travels keeps its elements.
%!test
%! ranges = {0.1:0.1:100, -0.3:0.1:0.3, 1 / 3:-1 / 7:-50};
%! elements = @(all) cellfun (@(range) [range, []], all, "UniformOutput", false);
%! assert (on_each_worker (@() elements (ranges)), repmat ({elements(ranges)}, 1, 3));
%! made = on_each_worker (@() feval (@(range) {range, [range, []]}, 0.1:0.1:100));
%! cellfun (@(pair) assert ([pair{1}, []], pair{2}), made);

## An iteration's random numbers do not depend on who runs it.
%!test
%! for workers = [1 3]
%!   rand ("state", 7);
%!   parfor (k = 1:30, workers)
%!     where{k} = processor ();
%!     drawn(k, :) = rand (1, 5);
%!   endparfor
%!   runs{workers} = drawn;
%! endfor
%! assert (unique (where), all_three);
%! assert (runs{1}, runs{3});
%! assert (numel (unique (drawn)), 150);

## A block, with messages both ways between each two.
%!test
%! spmd
%!   [right, left] = deal (mod (labindex, 3) + 1, mod (labindex - 2, 3) + 1);
%!   got = {labSendReceive(right, left, values), labSendReceive(left, right, values)};
%!   everyone = gcat ({processor()});
%!   total = gplus (labindex);
%! endspmd
%! assert (sort (everyone{1}), all_three);
%! assert ([total{:}], [6 6 6]);
%! assert (identical ([got{:}], repmat ({values}, 1, 6)));

%!test
%! A = magic (31);
%! D = distributed (A);
%! assert (gather (D * D' + 1), A * A' + 1);
%! assert (gather (sort (D(:))), (1:31^2)');
%! assert (gather (D(D > 900)), A(A > 900));
%! assert (gather (distributed (sparse (A))'), sparse (A'));
%! assert (gather (D \ (A * ones (31, 1))), ones (31, 1), 1e-12);
