% -*- texinfo -*-
% @deftypefn  {} {[@var{value}, @var{ok}] =} poll (@var{queue})
% @deftypefnx {} {[@var{value}, @var{ok}] =} poll (@var{queue}, @var{seconds})
% Take the oldest value from a @code{PollableDataQueue}.  If none comes in time, @var{ok} is false.
% A closed queue does not wait.
% @seealso{send}
% @end deftypefn

function varargout = poll (varargin)
  [varargout{1:nargout}] = __parhive__ ("poll", varargin{:});
end
