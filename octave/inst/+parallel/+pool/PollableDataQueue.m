% -*- texinfo -*-
% @deftypefn  {} {@var{queue} =} parallel.pool.PollableDataQueue ()
% @deftypefnx {} {@var{queue} =} parallel.pool.PollableDataQueue ("Destination", "any")
% @deftypefnx {} {} close (@var{queue})
% Make a queue that keeps what @code{send} gives it until @code{poll} takes it.
%
% Only the process that made it can poll it, unless its @code{Destination} is @qcode{"any"}.  Then each value
% goes to the first that polls, among the client and its workers.
%
% After @code{close}, @code{send} is an error, @code{IsClosed} is true, and @code{poll} takes what is left
% and then no longer waits.
% @seealso{poll, parallel.pool.DataQueue}
% @end deftypefn

function queue = PollableDataQueue (varargin)
  queue = __parhive__ ("PollableDataQueue", varargin{:});
end
