% -*- texinfo -*-
% @deftypefn  {} {@var{worker} =} getCurrentWorker ()
% Return this worker, or @code{[]} on the client.
%
% Its properties are @code{Name}, @code{Host}, @code{Node}, @code{ProcessId} and @code{NumThreads}.
% @seealso{getCurrentTask}
% @end deftypefn

function worker = getCurrentWorker ()
  worker = __parhive__ ("getCurrentWorker");
end
