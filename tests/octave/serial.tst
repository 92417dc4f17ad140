## A loop that cannot run in parallel says why, and then gives the answer of `for`.

## Dependencies
%!test assert_serial ("x = 1:5; parfor i = 2:5, x(i) = x(i - 1) * 2; end, result = x;", "'x' is assigned at line 1 and is also used")
%!test assert_serial ("x = 1:5; parfor i = 1:5, x(i) = sum (x); end, result = x;", "'x'")
%!test assert_serial ("p = [2 1 1]; parfor i = 1:3, x(p(i)) = i; end, result = x;", "'x' at elements of 'p'")
%!test assert_serial ("parfor i = 1:3, x(mod (i, 2) + 1) = i; end, result = x;", "'x', but not at")
%!test assert_serial ("parfor i = 1:3, x(i, i) = 1; end, result = x;", "'x'")
%!test assert_serial ("parfor i = 1:3, s.f(i) = i; end, result = s;", "'s'")
%!test assert_serial ("x = []; parfor i = 1:3, x(end + 1) = i; end, result = x;", "'x'")
%!test assert_serial ("x = ones (3, 1); parfor i = 1:3, x(i, end + 1) = i; end, result = x;", "past its 'end'")
%!test assert_serial ("x = 1:9; parfor i = 1:3, x(i) = []; end, result = x;", "deleted")
%!test assert_serial ("k = 0.5; x = 1:3; parfor i = 1:3, if false, x(i + k) = 0; end, end, result = x;", "'x'")
%!test assert_serial ("parfor i = 1:3, x(i) = i; f{i} = @() x(i); end, result = f{3}();", "anonymous")
%!test assert_serial ("s = 0; parfor i = 1:3, s = s + i; y(i) = s; end, result = y;", "'s' accumulates, but is also read")
%!test assert_serial ("n = 0; parfor i = 1:3, n++; y(i) = n; end, result = y;", "'n' accumulates, but is also read")
%!test assert_serial ("s = 1; parfor i = 1:3, s = s + i; s = s * 2; end, result = s;", "more than one operator")
%!test assert_serial ("s = []; parfor i = 1:3, s = [s, i]; s = [0, s]; end, result = s;", "both sides")
%!test assert_serial ("s = 1; parfor i = 1:3, s = sqrt (s + i); end, result = s;", "'s' is read at line 1 before")
%!test assert_serial ("parfor i = 1:3, e = e + 1; end, result = e;", "no value before")
%!test assert_serial ("p = 0; parfor i = 1:3, y(i) = p; p = i; end, result = y;", "'p' is read")
%!test assert_serial ("parfor i = 1:3, i = i * 2; y = i; end, result = y;", "loop variable 'i'")

## Dependencies that show only while the loop runs
%!test assert_serial ("parfor i = 1:50, if i < 40, t = i; end, y(i) = t; end, result = y;", "'t' is read in an iteration")
%!test assert_serial ("parfor i = 1:9, if i == 1, pi = 3; end, y(i) = pi; end, result = y;", "'pi'")
%!test assert_serial ("parfor i = 1:9, if i == 1, t = []; end, t(i) = 1; y{i} = t; end, result = y;", "'t'")
%!test assert_serial ("parfor i = 1:9, if i == 1, t = 5; end, try, y(i) = t; catch, end, end, result = y;", "'t'")
%!test assert_serial ("s = 0; y = []; parfor i = 1:999, s += i; y = [y, i]; if i < 900, t = 1; end, z(i) = t; end, result = {s, y, z};", "'t'")
%!test assert_serial ("parfor i = 3:-1:1, if i == 3, y(i) = 1; end, z(i) = y(i); end, result = z;", "'y' is read beyond")
%!test assert_serial ("parfor i = 1:3, try, y(i, :) = 1:i; catch, end, end, result = y;", "'y' changes its class")
## A chunk that was sent before `y` existed fails where `for` does not.
%!test assert_serial ("parfor i = 1:2, if i == 1, pause (0.2); y(i) = 'a'; else, y(i) = true; y(i) = 'b'; end, z(i) = y(i); end, result = {y, z};", "'y' changes its class")
%!test assert_serial ("parfor i = 2:-1:1, if i == 2, pause (0.2); y(i) = 5; end, z(i) = y(i); end, result = {y, z};", "'y'")
%!error id=test:own parfor i = 1:9, y(i) = i; y(i) = 2 * y(i); if i == 2, error ("test:own", "its own"); end, end
%!test assert_serial ("s = 0; parfor i = 1:999, s += i; if i < 900, t = i; end, y(i) = t; end, result = {s, y};", "'t'")
%!test assert_serial ("x = []; parfor i = 1:3, try, x = [x; 1:i]; catch, end, end, result = x;", "try block")
%!test assert_serial ("ans = 0; parfor i = 1:4, ans = ans + i; sin (1); end, result = ans;", "'ans'")
%!test assert_serial ("parfor i = 1:9, if i > 1, y(i) = p; end, p = i; end, result = y;", "'p' is read in an iteration")
%!test assert_serial ("y = struct ('a', cell (1, 30)); parfor i = 1:30, z(i) = numfields (y(i)); y(i).(sprintf ('f%d', i)) = 1; end, result = z;", "'y' changes")

## Control flow and transparency
%!test assert_serial ("parfor i = 1:5, if i == 3, break; end, y(i) = i; end, result = y;", "'break' at line 1")
%!test assert_serial ("parfor i = 1:2, if false, return; end, end, result = 1;", "'return'")
%!test assert_serial ("parfor i = 1:2, global serial_g; end, result = 1;", "'serial_g' global")
%!test assert_serial ("a = 2; parfor i = 1:2, y(i) = eval ('a * i'); end, result = y;", "'eval'")
%!test
%! [folder, cleanup] = scratch_folder ();
%! loop = @(body) ["d = '" folder "/'; parfor i = 1:3, f = [d num2str(i)]; " body "; end, result = load ([d '3']).r;"];
%! assert_serial (loop ("r = i; save (f)"), "'save'");
%! assert_serial (loop ("r = i; save (f, 'r*')"), "'save'");
%! assert_serial (loop ("r = i; name = 'r'; save (f, name)"), "'save'");
%! assert_serial (loop ("r = i; save ([d '3'], 'r')"), "in the same file");
%! assert_serial (loop ("r = i; g = [d '3']; save (g, 'r')"), "in the same file");
%! assert_serial (loop ("r = i; g = [d num2str(3 * ceil (i / 3))]; save (g, 'r')"), "in the same file");
%! assert_serial (loop ("r = i; q = 1; words = {f, 'q'}; save (words{:}, 'r')"), "'save'");
%! assert_serial (loop ("r(i) = i; save (f, 'r')"), "'r'");
%!test assert_serial ("parfor i = 1:2, t = i; clear t; end, result = 1;", "'clear'")
%!test assert_serial ("parfor i = 1:2, y(i) = exist ('t', 'var'); t = 1; end, result = y;", "'exist'")
%!test assert_serial ("parfor i = 1:2, doubling_script; y(i) = doubled; end, result = y;", "script 'doubling_script'")
%!test assert_serial ("parfor i = 1:2, parfor j = 1:2, y(i, j) = i * j; end, end, result = y;", "another parfor")

## Ranges
%!test assert_serial ("parfor i = [3 1 3], y(i) = i; end, result = y;", "range")
%!test assert_serial ("y = []; parfor x = 0.5:3, y = [y, x]; end, result = y;", "range")
%!test assert_serial ("y = {}; parfor x = [1; 2], y = [y, {x}]; end, result = y;", "range")
%!test assert_serial ("y = {}; parfor x = {1, 'a'}, y = [y, x]; end, result = y;", "range")

## Handle objects
%!test assert_serial ("m = containers.Map ('KeyType', 'double', 'ValueType', 'any'); parfor i = 1:3, m(i) = i; end, result = m;", "'m', which is a handle")
%!test assert_serial ("t = Tally (); parfor i = 1:9, t.add (i); end, result = t.count;", "changes a Tally in 't'")
%!test assert_serial ("m = containers.Map (); parfor i = 1:3, alias = m; alias(num2str (i)) = 1; end, result = m;", "Map in 'm'")
%!test assert_serial ("m = containers.Map (0, 1); parfor i = 1:50, alias = m; alias(i) = m(i - 1) + 1; end, result = m;", "Map in 'm'")

## The keyboard, however it is reached
%!error <calls 'pause', which needs the keyboard> parfor i = 1:2, pause; end
%!error <calls 'keyboard'> parfor i = 1:2, feval ("keyboard"); end

## Values that cannot be sent
%!test assert_serial ("s.c = onCleanup (@() 1); parfor i = 1:2, y(i) = numel (s); end, result = y;", "'s' .* onCleanup")
%!test assert_serial ("parfor i = 1:2, y{i} = onCleanup (@() 1); end, result = class (y{2});", "'y' .* onCleanup")
%!test assert_serial ("c = {}; for k = 1:2100, c = {c}; end, parfor i = 1:2, y(i) = numel (c); end, result = y;", "'c' .* nested")

## Globals
%!test assert_serial ("global tally_g; tally_g = []; parfor i = 1:3, tally_g(end + 1) = i; end, result = tally_g;", "'tally_g', which is global")
%!test assert_serial ("shared_setting (0); parfor i = 1:9, shared_setting (shared_setting () + i); end, result = shared_setting ();", "changes the global 'setting'")
%!test assert_serial ("shared_setting (1); parfor i = 1:50, old = shared_setting (); shared_setting ([old, old(i)]); end, result = shared_setting ();", "'setting'")

## Files that the client opened
%!test
%! file = tempname ();
%! start = sprintf ("fid = fopen ('%s', 'w'); log.fid = fid; parfor i = 1:5, ", file);
%! finish = sprintf (" end, fclose ('all'); result = fileread ('%s');", file);
%! assert_serial ([start "fprintf (fid, '%d', i);" finish], "'fid', at line 1, a file that the client");
%! assert_serial ([start "fputs (log.fid, 'x');" finish], "a file that the client opened");
%! assert_serial ([start "if i > 3, fprintf (fid, '%d', i); end," finish], "a file that the client opened");
%! assert_agrees ([start "if i > 5, fprintf (fid, '%d', i); end," finish]);
%! delete (file);
%!test
%! [folder, cleanup] = scratch_folder ();
%! clients = fopen (fullfile (folder, "client"), "w");
%! parfor i = 1:4, write_text (fullfile (folder, num2str (i)), "own"); y{i} = fileread (fullfile (folder, num2str (i))); end
%! fclose (clients);
%! assert (y{4}, "own");

## The warning prints once, and is always the last warning.
%!test
%! warning ("on", "parhive:parfor:serial", "local");
%! output = evalc ("for k = 1:3, lastwarn (''); parfor i = [1 1], end, end");
%! [~, id] = lastwarn ();
%! assert (numel (strfind (output, "runs on one core")), 1);
%! assert (id, "parhive:parfor:serial");
