% -*- texinfo -*-
% @deftypefn {} {@var{share} =} drange (@var{values})
% In @code{for k = drange (1:n)}, give each worker its even share of the values.
%
% Inside that loop, indexing a codistributed array reaches only this worker's part, and needs no other
% worker.
% @seealso{codistributed}
% @end deftypefn

function varargout = drange (varargin)
  [varargout{1:nargout}] = __parhive__ ("array", "drange", varargin{:});
end
