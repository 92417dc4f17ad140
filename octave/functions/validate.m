% -*- texinfo -*-
% @deftypefn  {} {} validate (@var{cluster})
% @deftypefnx {} {} validate (@var{cluster}, @var{name}, @var{value}, @dots{})
% Check a cluster stage by stage, and print what to do about each failure.
%
% A job manager's stages are the manager itself, name resolution, clocks, client to node, node to
% node, a job and a pool.  The last two run on every free worker, and fail unless all answer.  If a
% stage fails, so does the call, with the identifier @code{parhive:cluster:unsound}.
%
% @table @code
% @item NumWorkers
% How many workers the cluster should have; by default, as many as it lists.
% @item Timeout
% The seconds that the job and the pool may each take; 30 by default.
% @end table
%
% In a shell, @code{parhive doctor} does the same.
% @seealso{parcluster}
% @end deftypefn

function validate (varargin)
  __parhive__ ("validate", varargin{:});
end
