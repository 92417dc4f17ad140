% -*- texinfo -*-
% @deftypefn  {} {@var{n} =} spmdSize ()
% The newer name of @code{numlabs}.
% @seealso{numlabs}
% @end deftypefn

function n = spmdSize (varargin)
  n = __parhive__ ("numlabs", varargin{:});
end
