% -*- texinfo -*-
% @deftypefn  {} {@var{listener} =} afterEach (@var{queue}, @var{fcn})
% @deftypefnx {} {@var{future} =} afterEach (@var{futures}, @var{fcn}, @var{outputs})
% @deftypefnx {} {@var{future} =} afterEach (@dots{}, "PassFuture", true)
% Have this Octave call @var{fcn} with each value that a @code{DataQueue} receives, or with the outputs of
% each future as it finishes.
%
% It does so during a loop, a wait, @code{pause}, and at the prompt.  @code{delete (@var{listener})} ends
% that.  A failed future's error passes to @var{future}, unless @var{fcn} gets the futures themselves.
% @seealso{afterAll, send, parallel.pool.DataQueue}
% @end deftypefn

function varargout = afterEach (varargin)
  result = __parhive__ ("afterEach", varargin{:});
  varargout = repmat ({result}, 1, nargout);
end
