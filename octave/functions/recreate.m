% -*- texinfo -*-
% @deftypefn  {} {@var{copy} =} recreate (@var{job})
% @deftypefnx {} {@var{copy} =} recreate (@var{job}, "TaskState", @var{states})
% @deftypefnx {} {@var{copy} =} recreate (@var{job}, "Tasks", @var{tasks})
% @deftypefnx {} {@var{copy} =} recreate (@var{job}, "TaskID", @var{ids})
% Return a new, pending job with the settings of @var{job}, and all or some of its tasks.
%
% The state @qcode{"failed"} picks the tasks that have an error.  Files are copied anew at submission.
% @seealso{submit}
% @end deftypefn

function copy = recreate (varargin)
  copy = __parhive__ ("recreate", varargin{:});
end
