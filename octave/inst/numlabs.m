% -*- texinfo -*-
% @deftypefn  {} {@var{n} =} numlabs ()
% Return the number of workers in this @code{spmd} block.  Outside a block it is 1.
% @seealso{labindex, spmdSize}
% @end deftypefn

function n = numlabs (varargin)
  n = __parhive__ ("numlabs", varargin{:});
end
