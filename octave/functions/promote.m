% -*- texinfo -*-
% @deftypefn  {} {} promote (@var{cluster}, @var{job})
% Move a queued job one place forward in a job manager's queue.
%
% If it passes a job with a higher @code{Priority}, it takes that priority.
% @seealso{demote, findJob}
% @end deftypefn

function promote (varargin)
  __parhive__ ("promote", varargin{:});
end
