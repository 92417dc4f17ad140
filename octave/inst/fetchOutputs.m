% -*- texinfo -*-
% @deftypefn  {} {@var{outputs} =} fetchOutputs (@var{job})
% Return a finished job's results, as a cell array with a row for each task.
%
% Short rows are padded with empties.  For a script, the one item is a struct of its variables.  It is
% an error if the job has not finished, or if a task failed; that error has the task's identifier.
% Arrays of jobs or of tasks give their rows in order.
% @seealso{wait, getAllOutputArguments}
% @end deftypefn

function outputs = fetchOutputs (varargin)
  outputs = __parhive__ ("fetchOutputs", varargin{:});
end
