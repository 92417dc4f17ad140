% -*- texinfo -*-
% @deftypefn  {} {@var{future} =} afterAll (@var{futures}, @var{fcn}, @var{outputs})
% @deftypefnx {} {@var{future} =} afterAll (@dots{}, "PassFuture", true)
% As @code{afterEach}, but once all have finished, with what @code{fetchOutputs} would give.
% @seealso{afterEach}
% @end deftypefn

function varargout = afterAll (varargin)
  result = __parhive__ ("afterAll", varargin{:});
  varargout = repmat ({result}, 1, nargout);
end
