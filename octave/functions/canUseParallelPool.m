% -*- texinfo -*-
% @deftypefn {} {@var{tf} =} canUseParallelPool ()
% Say whether a pool is open, or whether @code{parfor} would open one.
% @seealso{gcp, parhive.settings}
% @end deftypefn

function tf = canUseParallelPool ()
  tf = __parhive__ ("canUseParallelPool");
end
