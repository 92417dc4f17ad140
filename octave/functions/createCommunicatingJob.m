% -*- texinfo -*-
% @deftypefn  {} {@var{job} =} createCommunicatingJob (@var{cluster}, "Type", @var{type}, @dots{})
% Make a job with one task, whose workers all start together.  @code{NumWorkersRange} says how many.
%
% With the type @qcode{"spmd"}, every worker runs the task, as in an @code{spmd} block, and gives a row of outputs.
% With @qcode{"pool"}, the default, one worker runs it, and the others are its pool.  The other options are those
% of @code{createJob}.
% @seealso{createJob, createTask, labindex}
% @end deftypefn

function job = createCommunicatingJob (varargin)
  job = __parhive__ ("createCommunicatingJob", varargin{:});
end
