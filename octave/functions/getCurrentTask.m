% -*- texinfo -*-
% @deftypefn  {} {@var{task} =} getCurrentTask ()
% Return the task that this worker runs, or @code{[]} on the client.
%
% In a pool, @code{@var{task}.ID} is the worker's number, from 1 to the pool's size.
% @seealso{getCurrentWorker}
% @end deftypefn

function task = getCurrentTask ()
  task = __parhive__ ("getCurrentTask");
end
