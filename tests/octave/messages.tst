%!shared sizes
%! pool_of_eight ();
%! sizes = [1 2 3 8];

%!test
%! for n = sizes
%!   spmd (n)
%!     me = [labindex, numlabs, spmdIndex, spmdSize];
%!     right = mod (labindex, numlabs) + 1;
%!     left = mod (labindex - 2, numlabs) + 1;
%!     labSend (labindex, right);
%!     [got, from, tag] = labReceive ("any", 0);
%!     swapped = spmdSendReceive (left, right, 10 * labindex, 5);
%!     shifted = labSendReceive (right(labindex < numlabs), left(labindex > 1), labindex);
%!   endspmd
%!   assert (vertcat (me{:}), repmat ([(1:n)', repmat(n, n, 1)], 1, 2));
%!   assert ([got{:}; from{:}; tag{:}; swapped{:}], [n, 1:n - 1; n, 1:n - 1; zeros(1, n); 10 * [2:n, 1]]);
%!   assert (shifted(:)', [{[]}, num2cell(1:n - 1)]);
%! endfor

## Any value, of any size.
%!test
%! map = containers.Map ("a", 1);
%! values = {[], "text", int8([1 2]), single(1i), sparse(2, 3, 4), {1, {2}}, struct("a", {1, 2}), rand(50), rand(600), true};
%! spmd (3)
%!   if (labindex == 1)
%!     cellfun (@(value) spmdSend (value, [2 3]), [values, {@(x) x + numel(values), map}]);
%!   else
%!     got = arrayfun (@(~) spmdReceive (1), 1:numel (values), "UniformOutput", false);
%!     live = [feval(labReceive(), 1), subsref(labReceive(), substruct("()", {"a"}))];
%!     got{9}(1) = labindex;
%!   endif
%! endspmd
%! for k = 2:3
%!   values{9}(1) = k;
%!   assert (identical (got{k}, values));
%!   assert (live{k}, [11 1]);
%! endfor

## Order is kept for each pair, and a tag picks its message out of turn.
%!test
%! for n = sizes(2:end)
%!   spmd (n)
%!     if (labindex > 1)
%!       for k = 1:300
%!         labSend (repmat (k, 1, 3000 ^ (mod (k, 50) == 0)), 1, mod (k, 3));
%!       endfor
%!     else
%!       tagged = arrayfun (@(~) labReceive (2, 2)(1), 1:100);
%!       seen = cell (1, numlabs);
%!       for k = 1:300 * (numlabs - 1) - 100
%!         [value, from] = labReceive ("any");
%!         seen{from}(end + 1) = value(1);
%!       endfor
%!     endif
%!   endspmd
%!   assert (tagged{1}, 2:3:300);
%!   assert (seen{1}(2:end), [{setdiff(1:300, 2:3:300)}, repmat({1:300}, 1, n - 2)]);
%! endfor

%!test
%! spmd (2)
%!   before = labProbe ();
%!   labBarrier ();
%!   if (labindex == 2)
%!     labSend ("x", 1, 7);
%!   else
%!     wait_until (@spmdProbe);
%!     [is_there, from, tag] = labProbe ("any", 7);
%!     others = [labProbe(1), labProbe(2, 8), labProbe(2)];
%!     labReceive ("any", 7);
%!     after = labProbe ();
%!   endif
%! endspmd
%! assert ({before{1}, is_there{1}, from{1}, tag{1}, others{1}, after{1}}, {false, true, 2, 7, logical([0 0 1]), false});

%!test
%! for n = sizes
%!   spmd (n)
%!     sums = [gplus(labindex), spmdPlus(1), gop(@max, labindex), spmdReduce(@(a, b) a * b, labindex)];
%!     joined = {gcat(labindex), spmdCat(labindex, 1), gop(@horzcat, char(96 + labindex)), gcat(labindex, 3)};
%!     aimed = {gplus(1, 1), gcat(labindex, 2, numlabs), gop(@min, labindex, numlabs)};
%!     told = zeros (1, numlabs);
%!     for root = 1:numlabs
%!       if (labindex == root)
%!         told(root) = sum (labBroadcast (root, repmat (root, 1, 5000)));
%!       else
%!         told(root) = sum (spmdBroadcast (root));
%!       endif
%!       spmdBarrier ();
%!     endfor
%!   endspmd
%!   for k = 1:n
%!     assert (sums{k}, [sum(1:n), n, n, factorial(n)]);
%!     assert (joined{k}, {1:n, (1:n)', char(96 + (1:n)), reshape(1:n, 1, 1, n)});
%!     assert (cellfun (@isempty, aimed{k}), [k ~= 1, k ~= n, k ~= n]);
%!     assert (told{k}, 5000 * (1:n));
%!   endfor
%!   assert ({aimed{1}{1}, aimed{n}{2:3}}, {n, 1:n, 1});
%! endfor

## A reduction is a tree: no operand passes through more than log2 (n) calls.
%!test
%! spmd
%!   depth = gop (@(a, b) max (a, b) + 1, 0);
%! endspmd
%! assert ([depth{:}], repmat (3, 1, 8));

## Nobody passes a barrier before the last has come.
%!test
%! spmd
%!   if (labindex == 5)
%!     pause (0.3);
%!   endif
%!   came = time ();
%!   labBarrier ();
%!   went = time ();
%! endspmd
%! assert (min ([went{:}]) >= max ([came{:}]));

## A ring in which each sends 100 MB before it receives.
%!test
%! spmd (3)
%!   labSend (repmat (labindex, 1, 12.5e6), mod (labindex, 3) + 1);
%!   total = sum (labReceive ());
%! endspmd
%! assert ([total{:}], 12.5e6 * [3 1 2]);

## Up to its limit a send does not wait; beyond that, it waits for a receiver that takes some.
%!test
%! spmd (2)
%!   if (labindex == 1)
%!     for k = 1:80000
%!       labSend (k, 2, double (k == 65536));
%!     endfor
%!   else
%!     total = labReceive (1, 1);
%!     for k = 1:79999
%!       total += labReceive (1, 0);
%!     endfor
%!   endif
%! endspmd
%! assert (total{2}, sum (1:80000));

%!test
%! assert ([labindex, numlabs, gplus(3), gcat(4), labBroadcast(1, 5), labSendReceive(1, 1, 6), labProbe], [1 1 3 4 5 6 0]);
%! error_of (@labReceive, "parhive:spmd:deadlock", "worker 1 waits for a message from any worker");
%! labBarrier ();
%! parfor k = 1:4
%!   inside(k) = labindex + numlabs;
%! endparfor
%! assert (inside, [2 2 2 2]);

%!function on (n, work)
%!  spmd (n)
%!    work ();
%!  endspmd
%!endfunction

%!function by_worker (varargin)
%!  on (numel (varargin), @() varargin{labindex} ());
%!endfunction

%!test
%! for n = sizes(2:end)
%!   error_of (@() on (n, @() labReceive (mod (labindex, numlabs) + 1, 4)), "parhive:spmd:deadlock", ...
%!             'worker 1 waits at line \d+ for a message with tag 4 from worker 2; worker 2 waits');
%!   error_of (@() on (n, @labReceive), "parhive:spmd:deadlock", "from any worker");
%! endfor

## Two workers can be in deadlock while a third works on.
%!test error_of (@() by_worker (@() pause (600), @() labReceive (3), @() labReceive (2)), "parhive:spmd:deadlock", "worker 2 waits.*worker 3 waits")
%!test error_of (@() by_worker (@labBarrier, @() labReceive (1)), "parhive:spmd:deadlock", "for a barrier, with worker 2")
%!test error_of (@() by_worker (@() labSend (1, 2, 1), @() labReceive (1, 2)), "parhive:spmd:workerLeft", "tag 2 from worker 1, which has left")
%!test error_of (@() by_worker (@labReceive, @() 1, @() 1), "parhive:spmd:workerLeft", "all have left")
%!test error_of (@() by_worker (@() arrayfun (@(k) labSend (k, 2), 1:80000), @() 1), "parhive:spmd:workerLeft", "room.*1(.0)? GB")
%!test error_of (@() by_worker (@() gplus (1), @labBarrier), "parhive:spmd:mismatch", "reduction with plus.*a barrier|a barrier.*reduction")
%!test error_of (@() by_worker (@() gop (@max, 1), @() gop (@min, 1)), "parhive:spmd:mismatch", "with max.*with min")
%!test error_of (@() by_worker (@labBarrier, @labBarrier, @() 1), "parhive:spmd:mismatch", "worker 3, which has left")
%!test error_of (@() by_worker (@() labBroadcast (2), @() labBroadcast (1)), "parhive:spmd:mismatch", "from worker 2.*from worker 1")
%!test error_of (@() by_worker (@() labBroadcast (1, 0), @() 1), "parhive:spmd:mismatch", "worker 2 has called none")
%!test error_of (@() on (2, @() labBroadcast (labindex, 0)), "parhive:spmd:mismatch", "from worker 1.*from worker 2")
%!test error_of (@() on (2, @() labSend (1, 3)), "parhive:invalidValue", "one of this block's 2 workers, not 3")
%!test error_of (@() on (2, @() labSend (1, 1, -1)), "parhive:invalidValue", "The tag")
%!test error_of (@() on (2, @() labBroadcast (1)), "parhive:usage", "gives no data")
%!test error_of (@() on (3, @() gop (@(a, b) error ("my:id", "no"), 1)), "my:id", "worker 1 has failed.*no")
%!warning <2 messages from worker 1 to worker 2> by_worker (@() labSend (1, [2 2]), @() 1)

## Nothing of an earlier block reaches the next.
%!test
%! error_of (@() by_worker (@() arrayfun (@(k) labSend (k, 2), 1:1e5), @() error ("my:id", "%d", labReceive ())), "my:id", ": 1$");
%! spmd (2)
%!   got = labSendReceive (3 - labindex, 3 - labindex, "new");
%! endspmd
%! assert (got(:), {"new"; "new"});

## Each worker waits long enough to notify the deadlock detector, but none is stuck.
%!test
%! spmd (3)
%!   for turn = 1:6
%!     if (mod (turn, 3) + 1 == labindex)
%!       pause (0.25);
%!       labSend (turn, setdiff (1:3, labindex));
%!     else
%!       last = labReceive ();
%!     endif
%!   endfor
%! endspmd
%! assert ([last{:}], [5 6 6]);

## A change of folder makes Octave look each handle's function up again.
%!test
%! [send, receive] = deal (@labSend, @spmdReceive);
%! spmd (2)
%!   cd (pwd ());
%!   send (feval (@labindex), 3 - labindex);
%!   got = receive ();
%! endspmd
%! assert ([got{:}], [2 1]);
%! assert (strfind (get_help_text ("labSend"), "@deftypefn"));
