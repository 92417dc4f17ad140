% -*- texinfo -*-
% @deftypefn  {} {@var{cluster} =} parcluster ()
% @deftypefnx {} {@var{cluster} =} parcluster (@var{profile})
% Return the cluster that a profile describes.
%
% With no name, it is that of @code{parallel.defaultProfile}.  A job manager's profile comes from
% @code{parhive manager start} or @code{parhive join}, and a scheduler's from @code{parhive profile
% detect}.  Every cluster has its @code{Jobs}.
%
% The profiles @qcode{"local"} and @qcode{"Processes"} are this machine.  Set
% these properties before you open a pool or submit a job:
%
% @table @code
% @item NumWorkers
% The size of its pools and their limit, and how many tasks of your jobs run at once.
% @item NumThreads
% The threads of each worker's BLAS and FFTW; 1 by default.
% @item JobStorageLocation
% The folder for its jobs, which is created if it is missing.
% @end table
% @seealso{parpool, createJob, batch}
% @end deftypefn

function cluster = parcluster (varargin)
  cluster = __parhive__ ("parcluster", varargin{:});
end
