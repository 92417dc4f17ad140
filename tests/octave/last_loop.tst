## parhive.lastLoop

%!error id=parhive:parfor:noLoop parhive.lastLoop ()

%!test
%! [table, column, small] = deal (rand (1000), rand (2000, 30), 1);
%! parfor k = 11:40
%!   pause (0.3 * (k == 17));
%!   y(k) = numel (table) + sum (column(:, k - 10)) + small;
%! endparfor
%! loop = parhive.lastLoop ();
%! assert ({loop.Iterations, loop.NumWorkers, loop.Slowest(1).Iteration}, {30, 3, 17});
%! assert (loop.Slowest(1).Seconds >= 0.29 && loop.Computing >= loop.Slowest(1).Seconds);
%! assert (loop.Computing + loop.Transfer + loop.Idle, 3 * loop.Elapsed, -0.05);
%! assert ({loop.Variables(1:2).Name; loop.Variables(1:2).Kind}, {"table", "column"; "broadcast", "sliced"});
%! assert (abs (loop.Variables(1).Bytes - 8e6) < 1e3 && loop.Variables(2).Bytes >= 48e4);
%! assert (loop.BytesSent > 8e6 && sum ([loop.Timeline.Count]) == 30);
%! assert (all ([loop.Timeline.Start] <= [loop.Timeline.Stop] & [loop.Timeline.Stop] <= loop.Elapsed));
%! assert (regexp (evalc ("parhive.lastLoop ()"), "30 iterations of the parfor loop.*computing.*k = 17.*table +8 MB"));

%!testif ; can_test ("gnuplot", ! isempty (file_in_path (getenv ("PATH"), "gnuplot")))
%! parfor k = 1:6, pause (0.01); endparfor
%! warning ("off", "Octave:gnuplot-graphics", "local");
%! window = figure ("visible", "off");
%! closing = onCleanup (@() close (window));
%! loop = parhive.lastLoop ("plot");
%! assert (get (findobj (window, "type", "patch"), "XData")(2, :), [loop.Timeline.Stop]);
%!error id=parhive:usage parhive.lastLoop ("draw")
