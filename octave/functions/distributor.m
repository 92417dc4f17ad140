% -*- texinfo -*-
% @deftypefn {} {} distributor (@dots{})
% The classic name of @code{codistributor}.
% @seealso{codistributor}
% @end deftypefn

function scheme = distributor (varargin)
  scheme = __parhive__ ("codistributor", varargin{:});
end
