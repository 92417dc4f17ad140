% -*- texinfo -*-
% @deftypefn {} {@var{tf} =} parallel.internal.pool.isPoolThreadWorker ()
% Return false, since every worker is a process.
% @seealso{parallel.internal.pool.isPoolWorker}
% @end deftypefn

function tf = isPoolThreadWorker ()
  tf = false;
end
