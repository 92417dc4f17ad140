% -*- texinfo -*-
% @deftypefn  {} {@var{text} =} getDebugLog (@var{cluster}, @var{job})
% @deftypefnx {} {@var{text} =} getDebugLog (@var{job})
% Return what happened to a job: its times, each lost worker with its cause, and who cancelled it.
%
% On a scheduler it has the submit command, the script and the scheduler's output too.
% For what its tasks printed, use @code{diary (@var{job})}.
% @seealso{findJob}
% @end deftypefn

function text = getDebugLog (varargin)
  text = __parhive__ ("getDebugLog", varargin{:});
end
