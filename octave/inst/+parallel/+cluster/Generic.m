% -*- texinfo -*-
% @deftypefn {} {@var{cluster} =} parallel.cluster.Generic (@var{name}, @var{value}, @dots{})
% Return a cluster for any scheduler, which three commands describe.
%
% It has the properties of @code{parallel.cluster.Slurm}, and these:
%
% @table @code
% @item SubmitCommand
% Submits the script @code{^SCRIPT^}, or its last argument, and prints the new job's id.  It may use
% @code{^N^} workers, @code{^T^} threads, @code{^C^} cores in all, @code{^NAME^} and @code{^LOG^}.
% @item StatusCommand
% Prints a line @code{ID STATE REASON} for each job that has not ended.  @code{^IDS^} stands for
% their ids, with commas.
% @item CancelCommand
% Ends the jobs whose ids follow.
% @end table
% @seealso{parallel.cluster.Slurm, parcluster, getSubmitScript}
% @end deftypefn

function cluster = Generic (varargin)
  cluster = __parhive__ ("Generic", varargin{:});
end
