% -*- texinfo -*-
% @deftypefn  {} {@var{k} =} labindex ()
% Return this worker's number in its @code{spmd} block, from 1 to @code{numlabs}.  Outside a block it is 1.
% @seealso{numlabs, spmdIndex}
% @end deftypefn

function k = labindex (varargin)
  k = __parhive__ ("labindex", varargin{:});
end
