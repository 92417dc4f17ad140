% -*- texinfo -*-
% @deftypefn {} {@var{part} =} getLocalPart (@var{D})
% Inside @code{spmd}, return this worker's part of a codistributed array.
% @seealso{globalIndices, codistributed}
% @end deftypefn

function varargout = getLocalPart (varargin)
  [varargout{1:nargout}] = __parhive__ ("array", "getLocalPart", varargin{:});
end
