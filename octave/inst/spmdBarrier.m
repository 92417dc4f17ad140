% -*- texinfo -*-
% @deftypefn  {} {} spmdBarrier ()
% The newer name of @code{labBarrier}.
% @seealso{labBarrier}
% @end deftypefn

function spmdBarrier (varargin)
  __parhive__ ("labBarrier", varargin{:});
end
