% -*- texinfo -*-
% @deftypefn  {} {[@var{y1}, @dots{}] =} dfeval (@var{fcn}, @var{x1}, @dots{})
% @deftypefnx {} {[@var{y1}, @dots{}] =} dfeval (@dots{}, @var{name}, @var{value}, @dots{})
% Call @var{fcn} once for each item of the cell arrays @var{x1}, @dots{}, as the tasks of a job, and wait.
%
% Each output is a column of cells.  @qcode{"Configuration"}, or @qcode{"JobManager"} and
% @qcode{"LookupURL"}, name the cluster, or else the default profile does.  With
% @qcode{"StopOnError"}, a failed task cancels the rest.  It also takes the options of @code{createJob}.
% The job is deleted, unless a task has failed: that is an error, and the job keeps the other results.
% @seealso{dfevalasync, createJob}
% @end deftypefn

function varargout = dfeval (fcn, varargin)
  varargout = num2cell (__parhive__ ("dfeval", fcn, max (nargout, 1), varargin{:}), 1);
end
