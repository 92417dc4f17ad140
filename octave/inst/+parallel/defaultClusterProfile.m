% -*- texinfo -*-
% @deftypefn {} {@var{old} =} parallel.defaultClusterProfile (@dots{})
% The older name of @code{parallel.defaultProfile}.
% @seealso{parallel.defaultProfile}
% @end deftypefn

function name = defaultClusterProfile (varargin)
  name = parallel.defaultProfile (varargin{:});
end
