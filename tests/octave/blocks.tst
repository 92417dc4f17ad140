%!shared pool
%! pool = pool_of_eight ();

%!function counts = sizes_of (varargin)
%!  counts = cellfun (@numel, varargin);
%!endfunction

%!test
%! spmd, a = 1; endspmd
%! spmd (), b = 1; endspmd
%! spmd (3) c = 1; endspmd
%! spmd (2, 5), d = 1; endspmd
%! spmd (2, Inf), e = 1; endspmd
%! spmd (pool), f = 1; endspmd
%! spmd (pool, 2), g = 1; endspmd
%! spmd(gcp (), 1, ...
%!      4)
%!   h = getpid ();
%! endspmd
%! spmd (0), i = [getpid, labindex, numlabs]; endspmd
%! spmd, endspmd
%! assert (sizes_of (a, b, c, d, e, f, g, h, i), [8 8 3 5 8 8 2 4 1]);
%! assert ({class(i), i{1}}, {"Composite", [getpid, 1, 1]});
%!error id=parhive:spmd:tooFewWorkers spmd (9), endspmd
%!error id=parhive:invalidValue spmd (1.5), endspmd
%!error id=parhive:usage spmd (3, 2), endspmd

## What is assigned becomes a Composite, and what is only read stays as it is.
%!test
%! step = 10;
%! x = 1;
%! kept = "old";
%! spmd (3)
%!   x += step * labindex;
%!   part(labindex) = 1;
%!   if (labindex == 2)
%!     kept = "new";
%!     only = true;
%!   endif
%! endspmd
%! assert ({step, class(x), [x{:}], part{3}}, {10, "Composite", [11 21 31], [0 0 1]});
%! assert (kept(:), {"old"; "new"; "old"});
%! assert ({exist(only), exist(only, 2), exist(only, [1 2])}, {logical([0 1 0]), true, logical([0 1])});
%! error_of (@() only{1}, "parhive:composite:noValue", "worker 1");
%! before = x;
%! spmd
%!   x *= 2;
%!   has = exist ("only", "var");
%! endspmd
%! assert ({[x{:}], [before{:}], [has{:}]}, {[22 42 62], [11 21 31], [0 1 0]});

%!test
%! C = Composite ();
%! assert ({size(C), length(C), any(exist(C)), isa(C, "Composite")}, {[1 8], 8, false, true});
%! C = Composite (3);
%! C(:) = {0};
%! C{2} = struct ("a", 1:3);
%! copy = C;
%! C{2}.a(end + 1) = 4;
%! C{end} = [];
%! assert ({C{1}, C{2}.a(4), C{end}, C(1), copy{3}, numel(copy{2}.a)}, {0, 4, [], {0}, 0, 3});
%! C([1 3]) = {"a", @sin};
%! [first, second] = C{1:2};
%! spmd, kind = class (C); endspmd
%! assert ({first, second.a, kind{:}}, {"a", 1:4, "char", "struct", "function_handle"});
%! [C{:}] = deal (7, 8, 9);
%! assert (C(:), {7; 8; 9});
%! assert (regexp (evalc ("kind"), 'Worker 1: 1x4 char\s+Worker 2: 1x6 char'));
%! error_of (@() C{4}, "Octave:index-out-of-bounds", "3");
%! error_of (@() subsasgn (C, substruct ("{}", {4}), 1), "Octave:index-out-of-bounds", "3");
%! error_of (@() subsasgn (C, substruct ("()", {1}), []), "parhive:badIndex", "C\\{k\\} = value");
%! error_of (@() C.name, "parhive:badIndex", "no fields");
%! error_of (@() horzcat (C, C), "parhive:mixedArray", "Composite");
%! error_of (@() parfeval (@numel, 1, C), "parhive:cannotSend", "Composite");

%!function C = doubled (C, offset)
%!  spmd
%!    C = 2 * C + nargin;
%!  endspmd
%!endfunction

%!test
%! spmd (2), x = labindex; endspmd
%! y = doubled (doubled (x), 0);
%! assert ([y{:}, x{:}], [8 12 1 2]);

## Inside a worker, a block has only that worker.
%!function total = alone ()
%!  spmd, n = gplus (numlabs); endspmd
%!  total = n{1};
%!endfunction

%!test
%! spmd (3)
%!   inner = [alone(), numlabs];
%!   parfor k = 1:2
%!     looped(k) = k;
%!   endparfor
%! endspmd
%! parfor k = 1:2
%!   in_loop(k) = alone ();
%! endparfor
%! assert ({inner{3}, looped{2}, in_loop}, {[1 3], [1 2], [1 1]});

%!test
%! spmd (0), x = 1; endspmd
%! spmd, x += 1; endspmd
%! assert (x(:), {2});
%! try
%!   spmd (0), x = 5; error ("stop"); endspmd
%! catch failure
%! end_try_catch
%! assert (regexp (failure.message, "stop$"));
%! assert (x{1}, 2);

%!test
%! spmd (2), two = 1; endspmd
%! spmd (3), three = 1; endspmd
%! try, spmd, two + three; endspmd, catch first, end_try_catch
%! try, spmd (3), two + 1; endspmd, catch second, end_try_catch
%! assert ({first.identifier, second.identifier}, repmat ({"parhive:composite:otherWorkers"}, 1, 2));
%! spmd, two = 2; endspmd
%! assert (numel (two), 8);

%!error <'return' at line> spmd, return; endspmd
%!error <'break' at line> for k = 1:2, spmd, break; endspmd, endfor
%!error <another spmd block> spmd, spmd, x = 1; endspmd, endspmd
%!error id=parhive:spmd:illegal spmd, global g; endspmd
%!error <'eval' at line> spmd, eval ("x = 1;"); endspmd
%!error <'held'.*Composite> held = {Composite()}; spmd, numel (held); endspmd

%!test
%! printed = evalc ("spmd (3), if (labindex ~= 2), printf ('a%d\\nb', labindex); endif, endspmd");
%! ## On a busy machine a worker's output may arrive in two parts, each under its heading.
%! for worker = [1 3]
%!   its = regexp (printed, sprintf ('Worker %d:\n((?:  .*?\n)+)', worker), "tokens");
%!   assert ([[its{:}]{:}], sprintf ("  a%d\n  b\n", worker));
%! endfor
%! assert (isempty (strfind (printed, "Worker 2")));

## An error ends the block on the workers that wait or compute, and changes no variable.
%!test
%! script = strjoin ({"x = 1; % spmd (2)", "spmd (1, ...", "  3)", "  x = 2;", "  if (labindex == 2), error ('my:id', 'it is %d%%', 5); end", ...
%!                    "  while (labindex == 3), end", "  labReceive (2);", "end"}, "\r\n");
%! [~, cleanup] = scratch_folder ("failing.m", script);
%! try, failing; catch failure, end_try_catch
%! assert ({failure.identifier, failure.message, x}, {"my:id", "worker 2 has failed at failing.m:5: it is 5%", 1});
%! assert ({failure.stack(1).name, failure.stack(1).line}, {"failing", 5});
%! spmd, total = gplus (1); endspmd
%! assert (total{8}, 8);

%!test
%! spmd (3), held = labindex; endspmd
%! try
%!   spmd (3)
%!     if (labindex == 2)
%!       kill (getpid (), 9);
%!     endif
%!     labBarrier ();
%!   endspmd
%! catch failure
%! end_try_catch
%! assert (failure.identifier, "parhive:spmd:workerDied");
%! assert (regexp (failure.message, '^worker 2 was killed by .*SIGKILL.* at line \d+'));
%! error_of (@() held{2}, "parhive:composite:lost", 'At .*\d\d:\d\d.*worker 2 was killed');
%! error_of (@() doubled (held), "parhive:composite:lost", "Composite 'C'");
%! assert ({held{3}, exist(held)}, {3, logical([1 0 1])});
%! held{2} = 20;
%! spmd, total = gplus (held); endspmd
%! assert (total{2}, 24);

## A worker frees a value when the last Composite that has it is cleared.
%!test
%! queue = parallel.pool.PollableDataQueue ();
%! spmd (2), guard = onCleanup (@() send (queue, "freed")); endspmd
%! copy = guard;
%! clear guard;
%! spmd (2), labBarrier (); endspmd
%! assert (queue.QueueLength, 0);
%! clear copy;
%! assert ({poll(queue, 60), poll(queue, 60)}, {"freed", "freed"});

## A constant that is made from a Composite holds each worker's own value, for as long as it exists.
%!test
%! queue = parallel.pool.PollableDataQueue ();
%! spmd, own = {getpid(), onCleanup(@() send (queue, "freed"))}; endspmd
%! constant = parallel.pool.Constant (own);
%! clear own;
%! parfor k = 1:40, is_own(k) = constant.Value{1} == getpid (); endparfor
%! assert (all (is_own) && queue.QueueLength == 0);
%! error_of (@() constant.Value, "parhive:constant:notHere", "Composite");
%! delete (constant);
%! assert (arrayfun (@(~) strcmp (poll (queue, 60), "freed"), 1:8));
%!error <each of the pool's 8> spmd (3), few = 1; endspmd, parallel.pool.Constant (few);

## A block takes its turn after futures, and leaves the other workers to them.
%!test
%! future = parfevalOnAll (@() pause (0.2), 0);
%! constant = parallel.pool.Constant (5);
%! spmd, value = constant.Value; endspmd
%! assert ({future.State, value{8}}, {"finished", 5});

%!test
%! spmd, x = labindex; endspmd
%! pool.IdleTimeout = 0.002;
%! wait_until (@() ~pool.Connected);
%! error_of (@() x{1}, "parhive:composite:lost", 'At .*\d\d:\d\d.*idle for its IdleTimeout');
%! assert (regexp (evalc ("x"), "Worker 8: lost"));
%! warning ("off", "parhive:pool:idle", "local");
%! pool = parpool (getenv ("PARHIVE_TEST_PROFILE"), 2);
%! spmd
%!   if (labindex == 1), x = 7; endif
%!   if (labindex == 1), y = x; endif
%! endspmd
%! assert ({y{1}, exist(x)}, {7, [true false]});
%! delete (pool);
%! error_of (@() doubled (y), "parhive:composite:lost", "has been deleted");

%!test
%! pool = parpool (getenv ("PARHIVE_TEST_PROFILE"), 1, "SpmdEnabled", false);
%! error_of (@Composite, "parhive:spmd:disabled", "SpmdEnabled");
%! delete (pool);
%! parhive.settings ("AutoCreate", false);
%! restore = onCleanup (@() parhive.settings ("AutoCreate", true));
%! warning ("error", "parhive:spmd:serial", "local");
%! error_of (@alone, "parhive:spmd:serial", "runs on one core: no pool is open");
