## Queues, constants, loop options and random streams. Every kind of pool passes this suite.

%!shared pool
%! pool = gcp ();

%!function note (log, value)
%!  log(log.Count + 1) = value;
%!endfunction
%!function [queue, log, listener] = logged_queue ()
%!  queue = parallel.pool.DataQueue;
%!  log = containers.Map ("KeyType", "double", "ValueType", "any");
%!  listener = afterEach (queue, @(value) note (log, value));
%!endfunction
%!function flood (queue, count, value)
%!  for k = 1:count
%!    send (queue, {k, value});
%!  endfor
%!endfunction

## Queues
%!test
%! [queue, log, listener] = logged_queue ();
%! parfor i = 1:200, queue.send (i); endparfor
%! assert (sort ([values(log){:}]), 1:200);
%! wait (parfeval (@send, 0, queue, "in a wait"));
%! assert (log(201), "in a wait");
%! parfeval (@send, 0, queue, "in a pause");
%! wait_until (@() log.Count == 202);
%! delete (listener);
%! send (queue, "unheard");
%! assert ([double(log.Count), queue.QueueLength, isvalid(listener)], [202 1 0]);
%! afterEach (queue, @(value) note (log, value));
%! assert (log(203), "unheard");
## This loop can end only if callbacks run during it.
%!test
%! place = meeting (3);
%! parfor i = 1:3, y(i) = meet (place); endparfor
%! assert (y, true (1, 3));
%!warning id=parhive:queue:callbackFailed
%! queue = parallel.pool.DataQueue;
%! afterEach (queue, @failing_task);
%! parfor i = 1:2, send (queue, i); endparfor

%!function take (state, queue, message)
%!  assert (message{1}, state("next"));
%!  state("next") = message{1} + 1;
%!  state("backlog") = max (state("backlog"), queue.QueueLength);
%!endfunction
## A sender that outruns the client is slowed, and nothing is dropped.
%!test
%! queue = parallel.pool.DataQueue;
%! state = containers.Map ({"next", "backlog"}, {1, 0});
%! afterEach (queue, @(message) take (state, queue, message));
%! fetchOutputs (parfeval (@flood, 0, queue, 4000, []));
%! assert (state("next"), 4001);
%! assert (state("backlog") <= 1024);
## A queue that is read only afterwards must not stall the work that fills it.
%!warning id=parhive:queue:full
%! queue = parallel.pool.PollableDataQueue;
%! parfor i = 1, flood (queue, 120, zeros (1, 2^17)); endparfor
%! assert (arrayfun (@(k) poll (queue){1}, 1:120), 1:120);
%! [value, ok] = poll (queue, 0.01);
%! assert ({value, ok}, {[], false});
%!function count = read_late (queue)
%!  own = parallel.pool.PollableDataQueue;
%!  send (queue, own);
%!  for count = 1:300
%!    assert (poll (own, 120){1}, count);
%!  endfor
%!endfunction
## A worker that does not read its own queue blocks no other worker.
%!test
%! queue = parallel.pool.PollableDataQueue;
%! f = parfeval (@read_late, 1, queue);
%! flood (poll (queue, 120), 300, rand (1, 5000));
%! assert (fetchOutputs (f), 300);
%!error id=parhive:queue:elsewhere fetchOutputs (parfeval (@poll, 1, parallel.pool.PollableDataQueue))
%!error id=parhive:usage poll (parallel.pool.DataQueue)

## Constants
%!test
%! data = rand (500);
%! c = parallel.pool.Constant (data);
%! on_each_worker (@() numel (c.Value));
%! start = ticBytes (pool);
%! parfor i = 1:6, y(i) = c.Value(i, i); endparfor
%! assert ([y, fetchOutputs(parfeval (@(c) c.Value(7, 7), 1, c))], diag (data)(1:7)');
%! assert (sum (tocBytes (pool, start)(:)) < sizeof (data) / 10);
%! assert (c.Value, data);
%!test
%! [queue, log] = logged_queue ();
%! c = parallel.pool.Constant (@() {rand(), Tally()}, @(built) send (queue, built{2}.count));
%! first = on_each_worker (@() c.Value{1});
%! parfor i = 1:30, add (c.Value{2}, i); endparfor
%! assert (on_each_worker (@() c.Value{1}), first);
%! assert (numel (unique ([first{:}])), 3);
%! clear c;
%! wait_until (@() log.Count == 3);
%! assert (sum ([values(log){:}]), sum (1:30));
%!error id=test:deep c = parallel.pool.Constant (@() failing_task (1)); parfor i = 1:2, y = c.Value; end
%!error id=parhive:constant:gone c = parallel.pool.Constant (1); delete (c); parfor i = 1:2, y = c.Value; end

%!test
%! data = rand (300);
%! ticBytes (pool);
%! on_each_worker (@() data);
%! bytes = tocBytes (pool);
%! assert (size (bytes), [3 2]);
%! assert (all (bytes(:) > sizeof (data) & bytes(:) < 1.1 * sizeof (data)));
%! assert (regexp (evalc ("tocBytes (pool)"), "Total"));

## Loop options
%!function starts = chunk_starts (options)
%!  on_each_worker (@() 1);
%!  parfor (i = 1:10, options)
%!    ids(i) = getCurrentTask ().ID;
%!  endparfor
%!  starts = find (diff ([0, ids]));
%!endfunction
%!test
%! assert (chunk_starts (parforOptions (pool, "RangePartitionMethod", "fixed", "SubrangeSize", 4)), [1 5 9]);
%! assert (chunk_starts (parforOptions (pool, "rangepartitionmethod", @(n, w) [1, 0, n - w - 1, w])), [1 2 8]);
%! assert (chunk_starts (parforOptions (pool, "MaxNumWorkers", 1)), 1);
%! parfor (i = 1:3, pool), y(i) = isempty (getCurrentTask ()); endparfor
%! assert (! any (y));
%!error <add up to 10> chunk_starts (parforOptions (pool, "RangePartitionMethod", @(n, w) 3))
%!error id=parhive:usage parforOptions (pool, "SubrangeSize", 4)
%!error id=parhive:unknownOption parforOptions (pool, "Seeds", 4)
%!error id=parhive:parfor:workerLimit parfor (i = 1:3, "many"), end

## Repeatable random numbers
%!function y = draws (options)
%!  parfor (i = -2:20, options)
%!    y(i + 3, :) = [rand(), randn(), rande(), randg(2), randp(1e9) + randi(1e9)];
%!  endparfor
%!endfunction
%!test
%! state = rand ("state");
%! expected = draws (parforOptions (pool, "Seed", 7));
%! for most = 0:2
%!   assert (draws (parforOptions (pool, "Seed", 7, "MaxNumWorkers", most)), expected);
%! endfor
%! assert (rand ("state"), state);
%! others = [draws(parforOptions (pool, "Seed", 8)); draws(pool); draws(parforOptions (pool, "Seed", 7)); draws(pool)];
%! assert (numel (unique (others)), numel (others));
%!function y = by_substream (streams, i)
%!  stream = streams.Value;
%!  stream.Substream = i;
%!  y = [rand(stream), randn(stream, 1, 2), randi(stream, 1e9)];
%!  set (stream, "Substream", i);
%!  before = RandStream.setGlobalStream (stream);
%!  assert ([rand(), randn(1, 2), randi(1e9)], y);
%!  RandStream.setGlobalStream (before);
%!endfunction
%!test
%! streams = parallel.pool.Constant (RandStream ("Threefry", "Seed", 3));
%! state = rand ("state");
%! parfor i = 1:12, parallel_draws(i, :) = by_substream (streams, i); endparfor
%! for i = 12:-1:1, serial_draws(i, :) = by_substream (streams, i); endfor
%! assert (parallel_draws, serial_draws);
%! assert (numel (unique (serial_draws)), 48);
%! assert (rand ("state"), state);
%!test
%! [a, b] = RandStream.create ("mrg32k3a", "NumStreams", 2, "Seed", 1);
%! first = rand (a, 1, 3);
%! [state, copy] = deal (a.State, fetchOutputs (parfeval (@(s) s, 1, a)));
%! next = randperm (a, 50);
%! a.State = state;
%! assert ({randperm(a, 50), randperm(copy, 50)}, {next, next});
%! reset (a);
%! assert (rand (a, 1, 3) == first & rand (b, 1, 3) != first);

## A function that only the client has is sent along, or else an error names it.
%!test
%! [folder, cleanup] = scratch_folder ("only_here.m", "function y = only_here (), y = 5; end");
%! handles = {@only_here, @() 1};
%! parfor i = 1:2, y(i) = handles{i} (); endparfor
%! assert ([y, fetchOutputs(parfeval ("only_here", 1))], [5 1 5]);
%!test
%! [folder, cleanup] = scratch_folder ("data/table.txt", "1 2");
%! addAttachedFiles (pool, [folder "/data"]);
%! assert (on_each_worker (@() load ("table.txt")), repmat ({[1 2]}, 1, 3));
%! write_text ([folder "/data/table.txt"], "3 4");
%! updateAttachedFiles (pool);
%! assert (fetchOutputs (parfeval (@() load ([getAttachedFilesFolder("data") "/table.txt"]), 1)), [3 4]);

## A cluster gives a loop a pool of its own.
%!test
%! delete (pool);
%! parfor (i = 1:4, parforOptions (pool.Cluster, "MaxNumWorkers", 2)), y(i) = getCurrentTask ().ID; endparfor
%! assert (max (y) <= 2 && isempty (gcp ("nocreate")) && isempty (pool.Cluster.Jobs));
