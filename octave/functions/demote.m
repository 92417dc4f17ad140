% -*- texinfo -*-
% @deftypefn  {} {} demote (@var{cluster}, @var{job})
% Move a queued job one place back in a job manager's queue.
%
% If it passes a job with a lower @code{Priority}, it takes that priority.
% @seealso{promote, findJob}
% @end deftypefn

function demote (varargin)
  __parhive__ ("demote", varargin{:});
end
