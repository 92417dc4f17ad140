% -*- texinfo -*-
% @deftypefn  {} {@var{tasks} =} findTask (@var{job})
% @deftypefnx {} {[@var{pending}, @var{running}, @var{finished}] =} findTask (@var{job})
% @deftypefnx {} {@dots{} =} findTask (@var{job}, @var{name}, @var{value}, @dots{})
% @deftypefnx {} {@dots{} =} findTask (@var{job}, @var{test})
% Return a job's tasks by ID: all, those with the given properties, or those for which the function
% @var{test} is true.  With several outputs they are split by state.
% @seealso{findJob, createTask}
% @end deftypefn

function varargout = findTask (varargin)
  varargout = parhive.internal.find_objects ("findTask", nargout, varargin{:});
end
