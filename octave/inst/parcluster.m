% -*- texinfo -*-
% @deftypefn  {} {@var{cluster} =} parcluster ()
% @deftypefnx {} {@var{cluster} =} parcluster (@var{profile})
% Return the cluster that a profile describes.
%
% The profiles @qcode{"local"} and @qcode{"Processes"} are this machine.  Set these properties before
% you pass the cluster to @code{parpool}:
%
% @table @code
% @item NumWorkers
% The size of its pools, and their limit.
% @item NumThreads
% The threads of each worker's BLAS and FFTW; 1 by default.
% @item JobStorageLocation
% The folder for its jobs, which is created if it is missing.
% @end table
% @seealso{parpool}
% @end deftypefn

function cluster = parcluster (varargin)
  cluster = __parhive__ ("parcluster", varargin{:});
end
