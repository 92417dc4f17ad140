% -*- texinfo -*-
% @deftypefn  {} {} wait (@var{jobs})
% @deftypefnx {} {} wait (@var{jobs}, @var{state})
% @deftypefnx {} {@var{ok} =} wait (@var{jobs}, @var{state}, @var{seconds})
% Wait until jobs, tasks or futures have reached or passed a state.
%
% @var{state} is @qcode{"queued"}, @qcode{"running"}, or by default @qcode{"finished"}.  @var{ok} is
% false if the time ran out first.  The wait outlasts a restart of the job manager.  Ctrl-C ends it,
% and leaves the jobs running.
% @seealso{submit, fetchOutputs}
% @end deftypefn

function varargout = wait (varargin)
  has_reached = __parhive__ ("wait", varargin{:});
  varargout = repmat ({has_reached}, 1, nargout);
end
