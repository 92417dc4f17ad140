% -*- texinfo -*-
% @deftypefn {} {@var{cluster} =} parallel.cluster.GridEngine (@var{name}, @var{value}, @dots{})
% Return a cluster whose jobs and pools go to Grid Engine.
%
% It has the properties of @code{parallel.cluster.Slurm}.  Work that needs several cores asks
% for the parallel environment in @code{AdditionalProperties.ParallelEnvironment}.
% @seealso{parallel.cluster.Slurm, parcluster, getSubmitScript}
% @end deftypefn

function cluster = GridEngine (varargin)
  cluster = __parhive__ ("GridEngine", varargin{:});
end
