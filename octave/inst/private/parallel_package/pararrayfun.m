% -*- texinfo -*-
% @deftypefn {} {[@var{y1}, @dots{}] =} pararrayfun (@var{n}, @var{fcn}, @var{x1}, @dots{}, @var{option}, @var{value}, @dots{})
% As @code{parcellfun}, but for each element of any arrays.
%
% With the options @code{Vectorized} and @code{ChunksPerProc}, @var{fcn} gets a column of elements at a
% time, and returns a value for each.
% @seealso{parcellfun}
% @end deftypefn

function varargout = pararrayfun (varargin)
  varargout = parhive.internal.map_on_pool ("pararrayfun", nargout, varargin{:});
end
