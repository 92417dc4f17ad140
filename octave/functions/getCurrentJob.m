% -*- texinfo -*-
% @deftypefn  {} {@var{job} =} getCurrentJob ()
% Return the job whose task this worker runs, or the job of its pool.  On the client it is @code{[]}.
% @seealso{getCurrentTask, getCurrentCluster}
% @end deftypefn

function job = getCurrentJob ()
  job = __parhive__ ("getCurrentJob");
end
