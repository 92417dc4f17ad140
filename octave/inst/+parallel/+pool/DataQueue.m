% -*- texinfo -*-
% @deftypefn {} {@var{queue} =} parallel.pool.DataQueue ()
% Make a queue through which a pool's workers report while they run.
%
% They call @code{send (@var{queue}, @var{value})}, and the function that you give to @code{afterEach} gets each
% value.  A worker that sends faster than that function takes is slowed, and nothing is dropped.
% @seealso{afterEach, parallel.pool.PollableDataQueue}
% @end deftypefn

function queue = DataQueue (varargin)
  queue = __parhive__ ("DataQueue", varargin{:});
end
