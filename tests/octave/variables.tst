## Loops that keep the rules run on workers, and agree with `for`.

## Headers and ranges
%!test assert_agrees ("parfor i = -2:3, y(i + 3) = i; end, result = y;")
%!test assert_agrees ("frames = [4 5 6]; parfor f = frames, y(f) = f; end, result = y;")
%!test assert_agrees ("parfor i = int8 (1):int8 (5), y{i} = i / 2; end, result = y;")
%!test assert_agrees ("parfor i = single (1:3), y{i} = i / 3; end, result = y;")
%!test assert_agrees ("y = []; parfor i = 5:-1:1, y = [y, i]; end, result = y;")
%!test assert_agrees ("parfor i = 1:2:9, y(i) = i; end, result = y;")
%!test assert_agrees ("y = []; parfor x = [1 2 4], y = [y, x]; end, result = y;")
%!test assert_agrees ("x = 1:9e4; parfor i = [70 3 8e4 1 5], y(i) = x(i) + x(i); x(i) = -i; end, result = {x, y};")
%!test assert_agrees ("A = ones (9e3, 40); parfor i = int16 (40:-3:1), y{i} = i * A(2, i); end, result = y;")
%!test assert_agrees ("y = 7; parfor i = [4 2 9], y(i) = i; y(i) = y(i) + 1; end, result = y;")
%!test assert_agrees ("y = 1:9; parfor i = [4 0 2], y(i) = y(i) + 1; end", "error")
%!test assert_agrees ("todo = [8 2 5]; y = ones (2, 9); parfor n = 1:3, y(:, todo(n)) = y(:, todo(n)) * n; z{todo(n)} = n; end, result = {y, z};")
%!test assert_agrees ("parfor i = 4, y(i) = 1; end, result = y;")
%!test assert_agrees ("s = 3; y = 1:2; parfor i = 1:0, s += i; y(i) = 0; end, result = {s, y};")
%!test
%! parfor (i = 1:20, 2), ids(i) = getCurrentTask ().ID; end
%! assert (unique (ids), [1 2]);
%!test
%! parfor (i = 1:20), ids(i) = getCurrentTask ().ID; end
%! assert (unique (ids), [1 2 3]);
%!error id=parhive:parfor:workerLimit parfor (i = 1:2, -1), end
%!error id=parhive:parfor:workerLimit parfor (i = 1:2, "2"), end
%!test
%! warning ("off", "parhive:parfor:serial", "local");
%! assert (evalc ("parfor i = 1:puts ('once') + 3, break; end"), "once");

## Sliced variables
%!test assert_agrees ("y = 1:6; parfor i = 1:4, if i != 2, y(i) = 0; end, end, result = y;")
%!test assert_agrees ("parfor i = 1:9, if i < 4, y(i) = 1; end, end, result = y;")
%!test assert_agrees ("parfor i = 1:9, if false, y(i) = 1; end, end, result = exist ('y');")
%!test assert_agrees ("C = {1, 2}; parfor i = 1:2, C{i} = []; end, result = C;")
%!test assert_agrees ("parfor i = 1:9, if i == 1, y(i, :) = 1:3; else, y(i, :) = NaN; end, end, result = y;")
%!test assert_agrees ("parfor i = 1:5, [a(i), b{i}, c(i).d] = deal (i, 'x', -i); end, result = {a, b, c};")
%!test assert_agrees ("y = cell (4, 2); parfor i = 1:4, [y{i, :}] = deal (i, -i); end, result = y;")
%!test assert_agrees ("parfor i = 1:4, [y{i, 1:2}] = deal (i, -i); end, result = y;")
%!test assert_agrees ("parfor i = 1:4, s(i).(sprintf ('f%d', mod (i, 2))) = i; end, result = s;")
%!test assert_agrees ("A = reshape (1:6e4, 100, 20, 30); parfor i = 1:20, y(i) = sum (A(:, i, 2)) + A(3, i, end); end, result = y;")
%!test assert_agrees ("A = reshape (1:6e4, 100, 20, 30); parfor i = 1:600, y(i) = A(end, i); end, result = y;")
%!test assert_agrees ("A = speye (9000); parfor i = 1:30, y{i} = A(i, :); end, result = y;")
%!test assert_agrees ("A = 1:2e4; A(1) = 0; parfor i = 1:30, if i > 1, y(i) = A(i - 1); end, end, result = y;")
%!test assert_agrees ("A = ones (1e4, 9); parfor i = 1:9, f = @() sum (A(:, i)); y(i) = f (); end, result = y;")
%!test assert_agrees ("F = {@sin, @cos}; parfor i = 1:2, y(i) = F{i}(1); end, result = y;")
%!test assert_agrees ("y = zeros (2, 5); parfor i = 1:5, try, y(:, i) = 1:i; catch, y(:, i) = -1; end, end, result = y;")
%!test assert_agrees ("y = true (1, 3); parfor i = 2, try, y(i) = 'a'; catch, end, end, result = y;")
%!test assert_agrees ("y = true (1, 3); parfor i = 4, try, y(i) = false; y(i) = 'a'; catch, end, end, result = y;")
%!test assert_agrees ("y = true; parfor i = 2, try, y(i) = 'a'; catch, end, end, result = y;")
%!test assert_agrees ("y = single ([1i, 2i]); parfor i = 1, y(i) = double (y(i)) + 1; end, result = y;")
%!test assert_agrees ("A = ones (9000, 3); parfor i = 4, y(i) = A(1, i); end", "error")
%!test assert_agrees ("A = ones (9000, 3); parfor i = 2, y(i) = A(9001, i); end", "error")
%!test assert_agrees ("y = zeros (2, 3); parfor i = 2, y(:, i) = 1:3; end", "error")
%!test assert_agrees ("parfor i = 0, y(i) = 1; end", "error")
%!test assert_agrees ("parfor i = 1:50, y{i}(2) = single (i); z{2 + i} = i; end, result = {y, z};")
%!test assert_agrees ("C = {1:3, 'abc'}; parfor i = 1:2, C{i}(2) = []; D{i} = ''; E{i} = \"\"; end, result = {C, D, E};")
%!test assert_agrees ("y = repmat ({struct('a', {1, 2})}, 9, 1); parfor i = 1:9, [y{i}.a] = deal (i, 2); end, result = y;")
%!test assert_agrees ("k = int32 (2); parfor i = 2:5, y(i + k) = i; z(-1 + i) = i; end, result = {y, z};")
%!test assert_agrees ("c = struct ('m', {containers.Map(), 1}, 'v', 0); parfor i = 1:2, c(i).v = i; end, result = c;")
%!test assert_agrees ("A = ones (9000, 3); parfor i = 2, y(i) = A(0, i); end", "error")
%!test assert_agrees ("y = struct ('a', {1, 2, 3}); parfor i = 1:3, z{i} = y(i); y(i).b = 1; end, result = z;")
%!test assert_agrees ("y = struct ('a', cell (1, 50)); parfor i = 1:50, if i == 1, y(i).b = 1; end, try, t = y(i).b; z(i) = 1; catch, z(i) = 0; end, end, result = z;")
%!test assert_agrees ("y = struct ('a', num2cell (1:40)); parfor i = 1:40, z{i} = y(i); if mod (i, 9) == 5, y(i).b = i; end, end, result = {y, z};")

## Reductions
%!test assert_agrees ("r = {}; s = 0; parfor i = 1:30, r = {r, i}; s = {i; s}; end, result = {r, s};")
%!test assert_agrees ("p = 1; q = 1e300; parfor i = 0:4000, p = p * i; q = q .* (1 - 0.9 * (i > 3000 && i < 3400)); end, result = [p, q > 0];")
%!test assert_agrees ("ops.add = @plus; s = 0; parfor i = 1:9, s = ops.add (s, i); end, result = s;")
%!test assert_agrees ("s = 0; parfor i = 1:9, s = s + sum (arrayfun (@(s) s + 1, 1:i)); end, result = s;")
%!test assert_agrees ("varargin = {}; parfor i = 1:9, varargin = [varargin, i]; end, result = varargin;")
%!test assert_agrees ("s = struct ('a', {1, 2}); x = {}; parfor k = 1:9, x = [x; s.a; {k}, {{}}]; end, result = x;")
%!test assert_agrees ("h = 1; f = @(h, k) mod (h * 31 + k, 997); parfor k = 1:500, h = f (h, k); end, result = h;")
%!test assert_agrees ("s = int8 (0); parfor k = 1:400, s = s + 90 * (-1)^(k > 300); end, result = s;")
%!test assert_agrees ("s = int32 (0); parfor k = 1:400, s = s + 0.4; end, result = s;")
%!test assert_agrees ("P = eye (2); parfor k = 1:40, P = [1, mod(k, 2); mod(k + 1, 2), 1] * P; end, result = P;")
%!test assert_agrees ("P = [1 2]; parfor k = 1:30, P = P * ones (2 + mod (k + 1, 2), 2 + mod (k, 2)); end, result = P;")
%!test assert_agrees ("C = {}; parfor k = 1:300, C = [C, k]; end, result = C;")
%!test assert_agrees ("s = struct ('a', {1, 2}); x = []; parfor k = 1:9, x = [x, s.a]; end, result = x;")
%!test assert_agrees ("x = ''; parfor k = 1:300, x = [x; sprintf('%03d', k)]; end, result = x;")
%!test assert_agrees ("z = 0; parfor k = 1:300, z = max (z, k * 1i); end, result = z;")
%!test assert_agrees ("max = @(a, b) a - b; z = 0; parfor k = 1:300, z = max (z, k); end, result = z;")
%!test
%! s = 0;
%! assert (evalc ("parfor k = 1:3, s = s + k, end"), "");
%! assert (s, 6);

## Temporaries and the loop variable
%!test assert_agrees ("parfor i = 1:9, for j = 1:2, t = i * j; end, y(i) = t; end, result = y;")
%!test assert_agrees ("parfor i = 1:9, if i > 3, t = i; end, if i > 3, t(2) = 1; y{i} = t; end, end, result = y;")
%!test assert_agrees ("parfor i = 1:9, s = struct (); s.a = i; s.b(2) = 1; y(i) = s; end, result = y;")
%!test assert_agrees ("parfor i = 1:9, i * 2; y(i) = ans; end, result = y;")
%!test assert_agrees ("parfor i = 1:9, try, error ('a:b', '%d', i); catch e, y{i} = e.message; end, end, result = y;")
%!test assert_agrees ("sum = 3; parfor i = 1:9, e = i; y(i) = e + sum; end, result = y;")
%!test assert_agrees ("opt = 1; parfor i = 1:2, y(i) = exist ('opt', 'var') + exist ('no', 'var'); end, result = y;")
%!test
%! warning ("off", "parhive:parfor:temporary", "local");
%! t = "mine";
%! i = "mine too";
%! parfor i = 1:4, t = i; u = i; end
%! assert ({t, i, exist("u", "var")}, {"mine", "mine too", 0});
%!warning <'t' is read at line .* stays on the workers> eval ("t = 1; parfor i = 1:2, t = i; end, x = t;")
%!warning <'c' is read at line .* cannot travel> eval ("parfor i = 1:2, c = onCleanup (@() 1); end, if false, x = c; end")
%!test assert_agrees ("parfor i = [2 7 4], t = i ^ 2; u = t; if i == 7, v = i; end, end, result = {i, t, v};")
%!test assert_agrees ("parfor i = 1:500, if mod (i, 7), continue; end, t = i; end, result = t;")
%!test assert_agrees ("for k = 1:3, parfor i = 1:k, t = i * k; end, result(k, :) = [i, t]; end")
%!test assert_agrees ("parfor i = 1:90, for j = i:50, t = i + j; end, y(i) = i < 50 && t; end, result = {y, t};")
%!test assert_agrees ("rare = false; parfor i = 1:9, if rare, y(i) = pick; end, pick = i; end, result = pick;")
%!function t = last_of_loop ()
%!  parfor i = 1:3, t = 2 * i; endparfor
%!endfunction
%!assert (last_of_loop (), 6)
%!test
%! lastwarn ("");
%! parfor i = 1:2, t = i; end
%! for i = 1:2, t = i; x = t; end
%! assert (lastwarn (), "");

## The body's text reaches the workers unchanged.
%!test assert_agrees ("parfor i = 1, y{i} = {'it''s', \"a\\n\\\"\\\\\\0001\", 0x1F, 0b101, - -1, {}, [], '', \"\", [1 -1], [1 - 1], {1, {2, 'x'}; [], ''}}; end, result = y;")
%!test assert_agrees ("parfor i = 1, y{i} = {['ab'; 'cd'], ['a', \"b\"], [0x1F 2], 1:0, [1:0], {1:0}, {1:3, 2i}, 'a':'e', 1e999, {0.1, 1e999}, ['']}; end, result = y;")
%!test assert_agrees ("parfor i = 1, y{i} = {uint64(18446744073709551615), int64(9007199254740993), 0xFFs8, 1_000}; end, result = y;")
%!test assert_agrees ("a = [1 2; 3 4]; parfor i = 1, y{i} = {a', a.', a' * a, -a', !a, 2^-1, -2^2, (1:2)', a(end, :)(1), [a', a'], @(x, ~, varargin) x'}; end, result = y;")
%!test assert_agrees ("parfor i = 1:2, s = struct ('a', 1, 'b', i); t = 0; for [v, k] = s, t += v; end, y(i) = t; end, result = y;")
%!test assert_agrees ("parfor i = 1:2, t = 0; unwind_protect, t = 1; unwind_protect_cleanup, t += i; end, y(i) = t; end, result = y;")
%!test assert_agrees ("parfor i = 1:2, if (i | error ('no')), y(i) = 1; elseif i, y(i) = 2; end, end, result = y;")
%!test assert_agrees ("parfor i = 1:2, upper abc; y{i} = ans; end, result = y;")
%!test assert_agrees (["parfor i = 1:2, y{i} = '" char([233 200]) "é'; end, result = y;"])
%!error <toc: function called before> parfor i = 1:2, elapsed(i) = feval (@() toc); end
%!test
%! tic;
%! parfor i = 1:2, own = tic; elapsed(i) = feval (@() toc); end
%! assert (all (elapsed >= 0 & elapsed <= toc + 0.001));
