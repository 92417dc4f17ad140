% -*- texinfo -*-
% @deftypefn {} {@var{tf} =} parallel.internal.pool.isPoolWorker ()
% Return whether this Octave is a worker of a pool.
% @seealso{getCurrentTask}
% @end deftypefn

function tf = isPoolWorker ()
  tf = __parhive__ ("isPoolWorker");
end
