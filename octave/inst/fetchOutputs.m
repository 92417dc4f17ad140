% -*- texinfo -*-
% @deftypefn  {} {@var{outputs} =} fetchOutputs (@var{job})
% @deftypefnx {} {[@var{y1}, @dots{}] =} fetchOutputs (@var{futures})
% @deftypefnx {} {[@var{y1}, @dots{}] =} fetchOutputs (@var{futures}, "UniformOutput", false)
% Return a finished job's results, as a cell array with a row for each task.
%
% Short rows are padded with empties.  For a script, the one item is a struct of its variables.  It is
% an error if the job has not finished.  Arrays of jobs or of tasks give their rows in order.
%
% For futures, it waits, and joins each of their outputs from top to bottom, or into a column of cells.
%
% If a task or a future has failed, that is an error, with the same identifier.
% @seealso{wait, fetchNext, getAllOutputArguments}
% @end deftypefn

function varargout = fetchOutputs (varargin)
  [varargout{1:nargout}] = __parhive__ ("fetchOutputs", varargin{:});
end
