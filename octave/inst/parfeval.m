% -*- texinfo -*-
% @deftypefn  {} {@var{future} =} parfeval (@var{fcn}, @var{outputs}, @dots{})
% @deftypefnx {} {@var{future} =} parfeval (@var{pool}, @var{fcn}, @var{outputs}, @dots{})
% Call @var{fcn} on a worker with the remaining arguments, and return at once.
%
% The future keeps @var{outputs} results.  It runs whether Octave is busy or idle, and frees its results
% when you clear it.  Among its properties are @code{State}, @code{Error}, @code{Diary} and @code{Read}.
% @seealso{fetchOutputs, fetchNext, wait, cancel, afterEach}
% @end deftypefn

function future = parfeval (varargin)
  future = __parhive__ ("parfeval", varargin{:});
end
