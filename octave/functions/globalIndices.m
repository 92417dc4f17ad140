% -*- texinfo -*-
% @deftypefn  {} {@var{k} =} globalIndices (@var{D}, @var{dim}, @var{worker})
% @deftypefnx {} {[@var{first}, @var{last}] =} globalIndices (@dots{})
% Return the indices along @var{dim} that a worker's part has in the whole array, by default this
% worker's.  @var{D} may also be a codistributor that has its size.
% @seealso{getLocalPart}
% @end deftypefn

function varargout = globalIndices (varargin)
  [varargout{1:nargout}] = __parhive__ ("array", "globalIndices", varargin{:});
end
