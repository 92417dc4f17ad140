% -*- texinfo -*-
% @deftypefn  {} {@var{k} =} spmdIndex ()
% The newer name of @code{labindex}.
% @seealso{labindex}
% @end deftypefn

function k = spmdIndex (varargin)
  k = __parhive__ ("labindex", varargin{:});
end
