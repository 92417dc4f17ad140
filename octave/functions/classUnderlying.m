% -*- texinfo -*-
% @deftypefn {} {@var{name} =} classUnderlying (@var{D})
% Return the class of a distributed array's elements.
% @seealso{isaUnderlying}
% @end deftypefn

function varargout = classUnderlying (varargin)
  [varargout{1:nargout}] = __parhive__ ("array", "classUnderlying", varargin{:});
end
