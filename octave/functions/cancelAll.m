% -*- texinfo -*-
% @deftypefn {} {} cancelAll (@var{pool}.FevalQueue)
% Cancel all of a pool's queued and running futures.
% @seealso{cancel}
% @end deftypefn

function cancelAll (varargin)
  __parhive__ ("cancelAll", varargin{:});
end
