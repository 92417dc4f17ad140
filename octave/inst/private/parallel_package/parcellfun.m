% -*- texinfo -*-
% @deftypefn {} {[@var{y1}, @dots{}] =} parcellfun (@var{n}, @var{fcn}, @var{c1}, @dots{}, @var{option}, @var{value}, @dots{})
% Call @var{fcn} on each element of the cell arrays, as @code{cellfun} does, on the current pool.
%
% It uses at most @var{n} workers of a local pool, and all of a cluster's unless @var{n} is 1.  Each
% worker changes its own copy of globals and persistent variables.
%
% @table @code
% @item UniformOutput
% @itemx ErrorHandler
% As for @code{cellfun}.
% @item ChunksPerProc
% Handle the elements in this many groups for each worker, which is faster for short calls.
% @item ChunkSize
% Or else in groups of at most this many.
% @item CumFunc
% A function that combines two calls' outputs.  Only the combination of all is returned.
% @item VerboseLevel
% If above 0, progress is printed on stderr.
% @end table
% @seealso{pararrayfun, parhive.settings}
% @end deftypefn

function varargout = parcellfun (varargin)
  varargout = parhive.internal.map_on_pool ("parcellfun", nargout, varargin{:});
end
