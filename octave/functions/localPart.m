% -*- texinfo -*-
% @deftypefn {} {@var{part} =} localPart (@var{D})
% The classic name of @code{getLocalPart}.
% @seealso{getLocalPart}
% @end deftypefn

function varargout = localPart (varargin)
  [varargout{1:nargout}] = __parhive__ ("array", "getLocalPart", varargin{:});
end
