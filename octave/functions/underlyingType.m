% -*- texinfo -*-
% @deftypefn {} {@var{name} =} underlyingType (@var{D})
% The newer name of @code{classUnderlying}.
% @seealso{classUnderlying}
% @end deftypefn

function varargout = underlyingType (varargin)
  [varargout{1:nargout}] = __parhive__ ("array", "classUnderlying", varargin{:});
end
