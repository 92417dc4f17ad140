## parcellfun and pararrayfun, against cellfun and arrayfun.

%!function y = fails_at_three (x)
%!  if (x == 3), error ("test:three", "not %d", x); endif
%!  y = x;
%!endfunction
%!function y = counts_calls (~)
%!  global calls
%!  y = getpid () + 0 * ++calls;
%!endfunction

%!test
%! pids = parcellfun (3, @(~) getpid (), cell (1, 30));
%! assert (all (ismember (pids, [on_each_worker(@getpid){:}])));
%! assert (numel (unique (pararrayfun (1, @(~) getpid (), 1:30))), 1);
%!test
%! [a, b] = deal (num2cell (reshape (1:24, 2, 3, 4)), {10});
%! for options = {{}, {"ChunksPerProc", 2}, {"chunksperproc", 100}, {"ChunkSize", 5}, {"ChunksPerProc", [], "CumFunc", []}}
%!   [x, y] = parcellfun (3, @(p, q) deal (p * q, p > 5), a, b, options{1}{:});
%!   assert ({x, y}, nthargout (1:2, @cellfun, @(p, q) deal (p * q, p > 5), a, b));
%!   assert (parcellfun (3, @(p) 1:p, a, "UniformOutput", 0, options{1}{:}), cellfun (@(p) 1:p, a, "UniformOutput", 0));
%!   assert (pararrayfun (3, "plus", magic (4), 1, options{1}{:}), magic (4) + 1);
%! endfor
%!assert (parcellfun (2, @plus, {1}, {2}), 3)
%!test
%! listed = @(x) {fails_at_three(x), -x}{:};
%! [a, b] = pararrayfun (2, listed, 2:3, "ErrorHandler", @(cause, ~) {0, cause.index}{:});
%! assert ({a, b, pararrayfun(2, listed, 1:2)}, {[2 0], [-2 2], 1:2});
%!assert (parcellfun (2, @numel, cell (0, 3)), zeros (0, 3))
%!assert (parcellfun (2, @numel, {}, "UniformOutput", false), {})
%!assert (pararrayfun (2, @(s) s.a, struct ("a", {1; 2})), [1; 2])
%!assert (pararrayfun (2, @(c) c, {1, "b"}, "UniformOutput", false), {{1}, {"b"}})
%!assert (parcellfun (2, @(k) struct ("a", k), {1, 2}), struct ("a", {1, 2}))
%!assert (evalc ("parcellfun (1, @(k) printf ('%d\\n', k), {1, 2})"), "1\n2\n")

## Vectorized
%!test
%! x = reshape (1:60, 5, 12);
%! options = {"Vectorized", true, "ChunksPerProc", 2};
%! assert (pararrayfun (3, @(p, q) p .* q + 0 * (q + p)(2), x, 2, options{:}), 2 * x);
%! assert (pararrayfun (3, @(p) p', x, options{:}, "UniformOutput", false), num2cell (x));
%! assert (pararrayfun (3, @sum, x, options{:}, "CumFunc", @plus), sum (x(:)));
%! assert (pararrayfun (3, @(p) error ("no"), x, options{:}, "ErrorHandler", @(~, p) -p), -x);
%! assert (pararrayfun (3, @(p) -p, [1 2], options{:}), [-1 -2]);
%! assert (pararrayfun (3, @(p) [p p], 1:2, options{:}, "UniformOutput", false), {[1 1], [2 2]});
%! error_of (@() -pararrayfun (3, @sum, x, options{:}), "parhive:usage", "one value for each");
%! assert (parcellfun (2, @abs, {-1}, "Vectorized", false), 1);

## CumFunc combines in order.
%!test
%! for options = {{}, {"ChunksPerProc", 2}}
%!   [text, most] = pararrayfun (3, @(k) deal (char (96 + k), k), 1:26, "CumFunc", @(a, b, c, d) deal ([a c], max (b, d)), options{1}{:});
%!   assert ({text, most}, {"a":"z", 26});
%!   assert (pararrayfun (3, @(k) [k 1], 1:20, "CumFunc", @plus, "UniformOutput", false, options{1}{:}), {[210 20]});
%! endfor

## Errors
%!error id=test:three pararrayfun (2, @fails_at_three, 1:5);
%!test
%! for options = {{}, {"ChunksPerProc", 1}}
%!   got = pararrayfun (2, @fails_at_three, 8:-1:1, "ErrorHandler", @(cause, x) {cause, x}, "UniformOutput", false, options{1}{:});
%!   assert (got(5:7), {4, {struct("message", "not 3", "identifier", "test:three", "index", 6), 3}, 2});
%! endfor
%!error <one size> parcellfun (2, @plus, {1, 2}, {1; 2});
%!error <needs cell arrays> parcellfun (2, @sqrt, [1 2]);
%!error <UniformOutput> y = parcellfun (2, @(k) 1:k, {1, 2});
%!error id=parhive:unknownOption parcellfun (2, @sqrt, {1}, "Vectorized", true);
%!error <ChunksPerProc too> pararrayfun (2, @sqrt, 1:2, "Vectorized", true);
%!error <number of processes> parcellfun (0, @sqrt, {1});
%!error <the loop of parcellfun runs on one core> held = onCleanup (@() 1); parcellfun (2, @(k) {held}, {1, 2});

%!assert (regexp (evalc ("y = pararrayfun (2, @sqrt, 1:4, 'VerboseLevel', 1);"), '1/4.*4/4 calculations done\n$', "once") > 0)

## Each process has its own globals, as in the parallel package.
%!test
%! global calls
%! calls = 0;
%! assert (all (parcellfun (3, @counts_calls, cell (1, 9)) != getpid ()));
%! assert ({calls, parhive.settings("SharedState")}, {0, "serial"});
%! clear -global calls

## Programs find a package of that name, unless the setting is off.
%!test
%! pkg load parallel
%! assert (pkg ("list", "parallel"){1}.loaded);
%! assert (compare_versions (__parallel_package_version__ (), "3.0.4", ">="));
%! assert (all (ismember (parcellfun (3, @(~) getpid (), cell (1, 9)), [on_each_worker(@getpid){:}])));
%! pkg unload parallel
%! parhive.settings ("ReplaceParcellfun", false);
%! found = [exist("parcellfun"), fetchOutputs(parfeval (@exist, 1, "parcellfun"))];
%! parhive.settings ("ReplaceParcellfun", true);
%! assert ([found, exist("parcellfun")], [0 0 2]);
