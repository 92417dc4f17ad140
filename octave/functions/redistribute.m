% -*- texinfo -*-
% @deftypefn {} {@var{D} =} redistribute (@var{D}, @var{codistributor})
% Return the same array, cut another way: as the codistributor says, or evenly along a dimension.
% @seealso{codistributor1d}
% @end deftypefn

function varargout = redistribute (varargin)
  [varargout{1:nargout}] = __parhive__ ("array", "redistribute", varargin{:});
end
