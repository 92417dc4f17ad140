% -*- texinfo -*-
% @deftypefn {} {@var{cluster} =} parallel.cluster.LSF (@var{name}, @var{value}, @dots{})
% Return a cluster whose jobs and pools go to LSF.
%
% It has the properties of @code{parallel.cluster.Slurm}.
% @seealso{parallel.cluster.Slurm, parcluster, getSubmitScript}
% @end deftypefn

function cluster = LSF (varargin)
  cluster = __parhive__ ("LSF", varargin{:});
end
