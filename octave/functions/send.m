% -*- texinfo -*-
% @deftypefn {} {} send (@var{queue}, @var{value})
% Send a copy of any value to the process that made the queue.  If the queue's @code{Destination} is
% @qcode{"any"}, the value goes to the first that polls.
% @seealso{afterEach, poll}
% @end deftypefn

function send (varargin)
  __parhive__ ("send", varargin{:});
end
