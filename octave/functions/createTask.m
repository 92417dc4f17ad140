% -*- texinfo -*-
% @deftypefn  {} {@var{task} =} createTask (@var{job}, @var{fcn}, @var{outputs}, @var{arguments})
% @deftypefnx {} {@var{tasks} =} createTask (@var{job}, @var{fcn}, @var{outputs}, @{@var{arguments}, @dots{}@})
% @deftypefnx {} {@var{task} =} createTask (@dots{}, @var{name}, @var{value}, @dots{})
% Add a task that calls @var{fcn}, a handle or a name, and keeps @var{outputs} results.
%
% @var{arguments} is a cell array.  A cell array of cell arrays makes one task of each, which is much
% faster than a loop.  @var{fcn} may then be a cell array, and @var{outputs} a vector.
%
% @table @code
% @item Timeout
% Seconds after which the task is stopped, with an error.
% @item MaximumRetries
% How often it runs again after losing its worker; 1 by default.  An error is never retried.
% @item CaptureDiary
% Keep what it prints; true by default.
% @item RunningFcn, FinishedFcn
% A function that this Octave calls once the task has reached that state, with the task and an event.
% @item Name, UserData
% For your own use.
% @end table
% @seealso{createJob, submit, findTask}
% @end deftypefn

function tasks = createTask (varargin)
  tasks = __parhive__ ("createTask", varargin{:});
end
