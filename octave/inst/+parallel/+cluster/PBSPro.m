% -*- texinfo -*-
% @deftypefn {} {@var{cluster} =} parallel.cluster.PBSPro (@var{name}, @var{value}, @dots{})
% Return a cluster whose jobs and pools go to PBS Pro or OpenPBS.
%
% It has the properties of @code{parallel.cluster.Slurm}.
% @seealso{parallel.cluster.Slurm, parcluster, getSubmitScript}
% @end deftypefn

function cluster = PBSPro (varargin)
  cluster = __parhive__ ("PBSPro", varargin{:});
end
