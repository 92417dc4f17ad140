% -*- texinfo -*-
% @deftypefn {} {@var{cluster} =} parallel.cluster.Torque (@var{name}, @var{value}, @dots{})
% Return a cluster whose jobs and pools go to TORQUE.
%
% It has the properties of @code{parallel.cluster.Slurm}.
% @seealso{parallel.cluster.Slurm, parcluster, getSubmitScript}
% @end deftypefn

function cluster = Torque (varargin)
  cluster = __parhive__ ("Torque", varargin{:});
end
