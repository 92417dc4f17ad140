% -*- texinfo -*-
% @deftypefn {} {@var{codistributor} =} getCodistributor (@var{D})
% Return how an array is cut, with the properties @code{Dimension} and @code{Partition}.
% @seealso{codistributor1d}
% @end deftypefn

function varargout = getCodistributor (varargin)
  [varargout{1:nargout}] = __parhive__ ("array", "getCodistributor", varargin{:});
end
