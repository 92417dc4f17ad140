% -*- texinfo -*-
% @deftypefn  {} {@var{cluster} =} getCurrentCluster ()
% Return the cluster that this worker belongs to, or @code{[]} on the client.
%
% A task may use it as its job's owner could.
% @seealso{getCurrentJob}
% @end deftypefn

function cluster = getCurrentCluster ()
  cluster = __parhive__ ("getCurrentCluster");
end
