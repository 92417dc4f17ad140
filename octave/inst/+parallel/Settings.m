% -*- texinfo -*-
% @deftypefn {} {@var{s} =} parallel.Settings ()
% Return a live view of parhive's settings, under MATLAB's names.
%
% @code{@var{s}.Pool} has @code{AutoCreate}, @code{IdleTimeout} and @code{PreferredNumWorkers}, which is the
% setting @code{PoolSize}.  A change lasts until Octave exits.
% @seealso{parhive.settings}
% @end deftypefn

function view = Settings (varargin)
  view = __parhive__ ("Settings", varargin{:});
end
