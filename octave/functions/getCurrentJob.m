% -*- texinfo -*-
% @deftypefn  {} {@var{job} =} getCurrentJob ()
% Return the job whose task this worker runs, or @code{[]} on the client and in a local pool.
% @seealso{getCurrentTask, getCurrentCluster}
% @end deftypefn

function job = getCurrentJob ()
  job = __parhive__ ("getCurrentJob");
end
