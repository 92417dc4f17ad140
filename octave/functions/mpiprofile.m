% -*- texinfo -*-
% @deftypefn  {} {} mpiprofile on
% @deftypefnx {} {} mpiprofile off
% @deftypefnx {} {} mpiprofile resume
% @deftypefnx {} {} mpiprofile reset
% @deftypefnx {} {} mpiprofile viewer
% @deftypefnx {} {@var{profiles} =} mpiprofile ("info")
% @deftypefnx {} {@var{status} =} mpiprofile ("status")
% Profile the loops, futures and blocks that a pool runs, with a profile for each worker.
%
% @code{on} drops earlier profiles, and @code{resume} adds to them.  @code{reset} stops and drops them.
% @code{viewer} prints each one, and @code{info} returns them in a column that @code{profshow} and
% @code{profexplore} take element by element.
%
% Inside @code{spmd}, it controls that worker's own profiler.
% @seealso{profile, profshow}
% @end deftypefn

function varargout = mpiprofile (varargin)
  if (nargin > 0 && strcmpi (varargin{1}, "viewer"))
    if (nargin == 2 && isstruct (varargin{2}))
      profiles = varargin{2};
    else
      profiles = __parhive__ ("mpiprofile", varargin{:});
    end
    for k = 1:numel (profiles)
      printf ("Worker %d:\n", k);
      profshow (profiles(k));
    end
  else
    [varargout{1:nargout}] = __parhive__ ("mpiprofile", varargin{:});
  end
end
