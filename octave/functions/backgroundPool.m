% -*- texinfo -*-
% @deftypefn {} {@var{pool} =} backgroundPool ()
% Return a pool of processes on this machine for @code{parfeval}, apart from the current pool.
% @seealso{parfeval, parpool}
% @end deftypefn

function pool = backgroundPool (varargin)
  pool = __parhive__ ("backgroundPool", varargin{:});
end
