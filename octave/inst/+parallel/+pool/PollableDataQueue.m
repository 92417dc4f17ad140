% -*- texinfo -*-
% @deftypefn {} {@var{queue} =} parallel.pool.PollableDataQueue ()
% Make a queue that keeps what @code{send} gives it until @code{poll} takes it.
%
% Only the process that made it can poll it.  To reach a worker, make one there and send it to the client.
% @seealso{poll, parallel.pool.DataQueue}
% @end deftypefn

function queue = PollableDataQueue (varargin)
  queue = __parhive__ ("PollableDataQueue", varargin{:});
end
