% -*- texinfo -*-
% @deftypefn {} {@var{cluster} =} parallel.cluster.Slurm (@var{name}, @var{value}, @dots{})
% Return a cluster whose jobs and pools go to Slurm.
%
% Every scheduler's cluster has these properties:
%
% @table @code
% @item SubmitArguments
% More words for the submit command, as in @qcode{"--partition=short"}.  No shell reads them.
% @item AdditionalProperties
% A struct with any of @code{Queue}, @code{Account}, @code{WallTime} and @code{Memory}.
% @item ResourceTemplate
% How it asks for @code{^N^} workers of @code{^T^} threads.
% @item SetupLines
% Shell lines that run before the workers start, as in @qcode{"module load octave"}.
% @item JobStorageLocation
% The folder for its jobs.  All nodes must share it.
% @item NumWorkers, NumThreads
% The most workers of one job or pool, and the threads of each.
% @item Allocations, WorkersPerAllocation
% Pack a job's tasks in so many of the scheduler's jobs, each with so many workers.
% @item Transport
% @qcode{"mpi"} sends the messages of @code{spmd} through the cluster's MPI.
% @item ClusterHost
% A login node.  Jobs and results then go through your own @command{ssh}.
% @end table
%
% The manual's page on schedulers has the others.
% @seealso{parcluster, getSubmitScript, saveAsProfile, parallel.cluster.Generic}
% @end deftypefn

function cluster = Slurm (varargin)
  cluster = __parhive__ ("Slurm", varargin{:});
end
