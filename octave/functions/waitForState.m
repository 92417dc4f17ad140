% -*- texinfo -*-
% @deftypefn  {} {@var{ok} =} waitForState (@var{jobs}, @var{state}, @var{seconds})
% The classic name of @code{wait}.
% @seealso{wait}
% @end deftypefn

function varargout = waitForState (varargin)
  [varargout{1:nargout}] = builtin ("wait", varargin{:});
end
