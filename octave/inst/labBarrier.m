% -*- texinfo -*-
% @deftypefn  {} {} labBarrier ()
% Wait until all the block's workers have called this.
% @seealso{labBroadcast, spmdBarrier}
% @end deftypefn

function labBarrier (varargin)
  __parhive__ ("labBarrier", varargin{:});
end
